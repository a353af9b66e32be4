"""`hf:`: transformers, in this process."""

import logging
import time
from collections.abc import Iterable, Iterator

import torch
from more_itertools import chunked, spy

from fairsay.core.backend import OnReply
from fairsay.core.model import SAVED_PREFIX, Model
from fairsay.core.vocabulary import Request
from fairsay.models import loading
from fairsay.models.chat import Chat
from fairsay.models.engine import cache, int8, linear, packed, padded
from fairsay.models.engine.generation import Generation
from fairsay.models.engine.kernels import with_fast_kernels
from fairsay.models.engine.recent import RecentSequences
from fairsay.models.engine.saved import SavedPrefix
from fairsay.models.hardware import pick_device

log = logging.getLogger(__name__)

SORT_WINDOW = 512
WORTH_PACKING = 16  # For fewer replies, laying out the 8-bit weights takes longer than it saves.


class Transformers:
    """A language model in this process, on the packed engine if that supports it, and else in padded batches."""

    def __init__(self, model: Model) -> None:
        spec = model.spec
        device = pick_device(spec.device, spec.dtype)
        log.info("Loading %s on %s in %s.", model.name, device, spec.dtype)
        self._model = model
        self._chat = Chat(model)
        network = loading.language_model(model, device)
        self._is_packed = packed.supports(network)
        self._network = with_fast_kernels(network, spec)
        # Beside the rounding of int8, that of bfloat16 is small, and twice as many fit.
        self._recent = RecentSequences(torch.bfloat16 if spec.dtype == "int8" else None)
        self._saved = SavedPrefix(model.notes / SAVED_PREFIX, self._network.dtype)
        self._batch_size = spec.batch_size or (
            cache.batch_size_that_fits(self._network) if self._is_packed else padded.BATCH_SIZE
        )
        self._context = loading.context_size(model, self._network.config, self._chat.tokenizer)
        stop_tokens = self._network.generation_config.eos_token_id
        self._stop_tokens = {
            *(stop_tokens if isinstance(stop_tokens, list) else [stop_tokens]),
            self._chat.tokenizer.eos_token_id,
        } - {None}

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record a reply for each request, asking again where thinking met the token cap."""
        self._chat.generate_with_room(self._generate, requests, record, self._context)

    def _generate(self, requests: Iterable[Request], record: OnReply) -> None:
        advice = f"Lower its `batch_size`, which is {self._batch_size}."
        with loading.enough_memory(self._model, advice), torch.inference_mode():
            for generation in self._run(requests, record):
                reply = self._chat.reply(
                    generation.prompt, generation.tokens, generation.top_logprobs, generation.stopped
                )
                reply.latency = time.monotonic() - generation.started
                record(generation.prompt.request, reply)

    def close(self) -> None:
        """Free the weights."""
        del self._network, self._recent
        linear.release()
        loading.release()

    def _run(self, requests: Iterable[Request], record: OnReply) -> Iterator[Generation]:
        first, requests = spy(requests, max(WORTH_PACKING, self._batch_size + 1))
        windows = (list(self._generations(window, record)) for window in chunked(requests, SORT_WINDOW))
        if len(first) >= WORTH_PACKING:
            int8.pack(self._network)
        if not self._is_packed:
            return padded.generate(self._network, windows, self._batch_size)
        if len(first) > self._batch_size:  # Its sequences would be dropped long before the next stage got to them.
            return packed.generate(self._network, windows, self._batch_size)
        generations = packed.generate(self._network, windows, len(first), recent=self._recent)
        is_brief = len(first) < WORTH_PACKING and self._network.device.type == "cpu"
        return self._from_saved_prefix(generations) if is_brief and not self._recent.finished else generations

    def _from_saved_prefix(self, generations: Iterator[Generation]) -> Iterator[Generation]:
        """Start from the last command's prefix. For a few replies on a CPU, it is a good part of the work."""
        self._recent.finished.extend(self._saved.read())
        yield from generations
        self._saved.update(self._recent.finished)

    def _generations(self, requests: Iterable[Request], record: OnReply) -> Iterator[Generation]:
        # Long replies start first, and prompts with a common start sit side by side.
        for prompt in sorted(map(self._chat.encode, requests), key=lambda prompt: (-prompt.max_tokens, prompt.ids)):
            if refusal := self._chat.too_long(prompt, self._context):
                record(prompt.request, refusal)
            else:
                yield Generation(prompt, self._stop_tokens, self._chat.may_be_verdict)


load = Transformers
