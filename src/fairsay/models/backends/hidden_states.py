"""A language model's hidden state at the last token of a prompt, where it would begin its answer."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch
from more_itertools import chunked, spy

from fairsay.checkers.replies import vectors
from fairsay.core.backend import OnReply
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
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


class _Probe(Generation):
    """A prompt that keeps the network's first output, and generates nothing."""

    state: torch.Tensor

    def __init__(self, prompt: Encoded) -> None:
        super().__init__(replace(prompt, max_tokens=1), set(), lambda _: False)


def _keep_states(probes: list[_Probe], states: torch.Tensor) -> None:
    for probe, state in zip(probes, states.float().cpu(), strict=True):
        probe.state, probe.stopped = state, True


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
                reply = Reply("answered", vectors.encode(probe.state), departures=probe.prompt.departures)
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
        for prompt in sorted(map(self._chat.encode, requests), key=lambda prompt: prompt.ids):
            if refusal := self._chat.too_long(prompt, self._context):
                record(prompt.request, refusal)
            else:
                yield _Probe(prompt)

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
                _keep_states([probe], last_states(self._network, ids)[:, -1])
                yield probe


load = HiddenStates
