"""A language model's hidden state at the last token of a prompt, where it would begin its answer.

A prompt may also ask for the state of each word of a text in it, or for each word's score under some weights.
"""

import logging
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import torch
from more_itertools import chunked, spy

from fairsay.checkers.replies import vectors
from fairsay.core.backend import OnReply
from fairsay.core.model import Model
from fairsay.core.vocabulary import WORD, WORD_WEIGHTS, WORDS, Reply, Request
from fairsay.models import loading
from fairsay.models.chat import Chat, Encoded
from fairsay.models.engine import int8, linear, packed
from fairsay.models.engine.generation import Generation
from fairsay.models.engine.kernels import with_fast_kernels
from fairsay.models.engine.recent import LatestPrefixes
from fairsay.models.first_layers import last_states
from fairsay.models.hardware import pick_device
from fairsay.models.passes import between_passes

log = logging.getLogger(__name__)

SORT_WINDOW = 512
WORTH_PACKING = 200  # For fewer prompts, laying out the 8-bit weights takes longer than it saves.
BATCH_SIZE = 64  # A prompt leaves the batch after one pass, so a larger batch gains little.
MOST_WORD_TOKENS = 384  # A longer text gets no words, as each slot of the cache would grow to its length.
LATER_TOKENS = 3  # These count towards a word's state, since a model notices a fault only once it has read it.


class _Probe(Generation):
    """A prompt that keeps the network's outputs from its first word on, and generates nothing."""

    def __init__(self, request: Request, chat: Chat) -> None:
        prompt = chat.encode(replace(request, messages=request.turns))
        super().__init__(replace(prompt, request=request, max_tokens=1), set(), lambda _: False)
        self._sections = {turn["role"]: turn["content"] for turn in request.messages}
        self.words = word_tokens(chat.tokenizer, prompt, self._sections[WORDS]) if WORDS in self._sections else []
        self.outputs = -self.words[0].start if self.words else 1
        self.states: list[torch.Tensor] = []

    def as_text(self) -> str:
        """Write the last state, and then any words' states or scores."""
        if not self.words:
            return vectors.encode(self.states[-1])
        states = torch.stack(self.states)
        words = torch.stack([states[word.start :][: len(word) + LATER_TOKENS].mean(0) for word in self.words])
        if weights := self._sections.get(WORD_WEIGHTS):
            head = torch.from_numpy(vectors.decode(weights))
            words = words.double() @ head[1:] + head[0]
        return vectors.encode(self.states[-1], words)


def word_tokens(tokenizer: Any, prompt: Encoded, text: str) -> list[range]:
    """Find the tokens of each word of a text in a prompt, counted from its end. Empty if they cannot be told."""
    found, at = tokenizer(prompt.text, add_special_tokens=False, return_offsets_mapping=True), prompt.text.rfind(text)
    starts, ends = zip(*found.offset_mapping, strict=True)
    words = [
        range(bisect_right(ends, at + word.start()) - len(ends), bisect_left(starts, at + word.end()) - len(ends))
        for word in WORD.finditer(text if at >= 0 else "")
    ]
    if not words or -words[0].start > MOST_WORD_TOKENS:
        return []
    # In the prompt's own ids, a control token that the text holds is spelt out.
    return words if found.input_ids[words[0].start :] == prompt.ids[words[0].start :] else []


def _keep_states(probes: list[_Probe], states: torch.Tensor) -> None:
    for probe, state in zip(probes, states.float().cpu(), strict=True):
        probe.states.append(state)
        probe.stopped = len(probe.states) == probe.outputs


class HiddenStates:
    """A backend whose reply is the normalised state after the layer in the model's facts. No later layer is loaded."""

    def __init__(self, model: Model) -> None:
        spec, layers = model.spec, model.facts["layer"]
        device = pick_device(spec.device, spec.dtype)
        log.info("Loading the first %d layers of %s on %s in %s.", layers, model.name, device, spec.dtype)
        self._model = model
        self._chat = Chat(model)
        network = loading.language_model(model, device, layers)
        network.set_output_embeddings(torch.nn.Identity())  # Its "logits" are now the states.
        self._network = with_fast_kernels(network, spec)
        self._prefixes = LatestPrefixes()
        self._context = loading.context_size(model, network.config, self._chat.tokenizer)

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each request's state."""
        first, requests = spy(requests, WORTH_PACKING)
        if len(first) == WORTH_PACKING:
            self.prepare_for_many()
        windows = (list(self._probes(window, record)) for window in chunked(requests, SORT_WINDOW))
        with loading.enough_memory(self._model, "Lower its `batch_size`."), torch.inference_mode():
            for probe in self._read(windows):
                reply = Reply("answered", probe.as_text(), departures=probe.prompt.departures)
                reply.sent, reply.prompt_tokens = {"prompt": probe.prompt.text}, len(probe.prompt.ids)
                reply.latency = time.monotonic() - probe.started
                record(probe.prompt.request, reply)

    def prepare_for_many(self) -> None:
        """Lay the 8-bit weights out for the processor, which takes seconds and makes each later pass quicker."""
        int8.pack(self._network)

    def close(self) -> None:
        """Free the weights."""
        del self._network, self._prefixes
        linear.release()
        loading.release()

    def _probes(self, requests: Iterable[Request], record: OnReply) -> Iterator[_Probe]:
        for probe in sorted((_Probe(request, self._chat) for request in requests), key=lambda probe: probe.prompt.ids):
            if refusal := self._chat.too_long(replace(probe.prompt, max_tokens=0), self._context):
                record(probe.prompt.request, refusal)
            else:
                yield probe

    def _read(self, windows: Iterable[list[_Probe]]) -> Iterator[_Probe]:
        """Run the prompts packed, with their shared prefix computed once, or else one at a time."""
        if packed.supports(self._network):
            batch_size = self._model.spec.batch_size or BATCH_SIZE
            yield from packed.generate(self._network, windows, batch_size, _keep_states, self._prefixes)
            return
        for window in windows:
            for probe in window:
                between_passes()
                probe.start()
                ids = torch.tensor([probe.prompt.ids], device=self._network.device)
                _keep_states([probe] * probe.outputs, last_states(self._network, ids)[0, -probe.outputs :])
                yield probe


load = HiddenStates
