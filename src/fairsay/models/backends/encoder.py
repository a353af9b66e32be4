"""A sentence encoder's embedding: its last layer, pooled over a text's tokens as the model's facts say."""

import logging
import time
from collections.abc import Iterable

import torch
from more_itertools import chunked
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer

from fairsay.checkers.replies import vectors
from fairsay.core.backend import OnReply
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.models import loading
from fairsay.models.backends.pooling import Pooling
from fairsay.models.engine import linear
from fairsay.models.engine.kernels import with_fast_kernels
from fairsay.models.hardware import pick_device
from fairsay.models.passes import between_passes

log = logging.getLogger(__name__)

SORT_WINDOW = 512
BATCH_SIZE = 16  # A larger one is more padding.


class SentenceEncoder:
    """A backend whose reply is the embedding of the request's one message."""

    def __init__(self, model: Model) -> None:
        device = pick_device(model.spec.device)
        log.info("Loading %s on %s.", model.name, device)
        self._model = model
        self._tokenizer = loading.pretrained(AutoTokenizer, model, model.spec.tokenizer, split_special_tokens=True)
        config = loading.pretrained(AutoConfig, model)
        is_half = config.model_type in ("t5", "mt5", "umt5")  # `AutoModel` would want a decoder too.
        network = loading.weights(AutoModelForTextEncoding if is_half else AutoModel, model, device, unused="pooler.")
        self._context = loading.longest_input(model, network, self._tokenizer)
        self._network, self._device = with_fast_kernels(network, model.spec), device
        self._pool = Pooling(model)
        self._padding = self._tokenizer.pad_token_id or 0
        self._unpooled = self._prompt_tokens() if model.facts.get("pooled_without_prompt") else 0

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each text's embedding. A text that does not fit is `too_long`, and is never cut."""
        for window in chunked(requests, SORT_WINDOW):
            encoded = self._encode([request.messages[0]["content"] for request in window])
            fitting = []
            for request, ids in zip(window, encoded, strict=True):
                if len(ids) > self._context:
                    record(
                        request, Reply("too_long", error=f"{len(ids):,} tokens exceed a context of {self._context}.")
                    )
                else:
                    fitting.append((request, ids))
            fitting.sort(key=lambda pair: len(pair[1]))  # Texts of one length need little padding.
            for batch in chunked(fitting, self._model.spec.batch_size or BATCH_SIZE):
                between_passes()
                self._embed(batch, record)

    def close(self) -> None:
        """Free the weights."""
        del self._network
        linear.release()
        loading.release()

    def _as_read(self, text: str) -> str:
        prompted: str = self._model.facts.get("prompt", "") + text
        return prompted.lower() if self._model.facts.get("lower_case") else prompted

    def _encode(self, texts: list[str]) -> list[list[int]]:
        inputs = self._tokenizer([*map(self._as_read, texts)], return_attention_mask=False, return_token_type_ids=False)
        return list(inputs["input_ids"])

    def _prompt_tokens(self) -> int:
        [ids] = self._encode([""])
        return len(ids) - (ids[-1] in self._tokenizer.all_special_ids)

    def _embed(self, batch: list[tuple[Request, list[int]]], record: OnReply) -> None:
        started = time.monotonic()
        lengths = [len(ids) for _, ids in batch]
        longest = max(lengths)
        # Padding goes on the right, so that a token's position does not depend on the batch.
        padded = torch.tensor([ids + [self._padding] * (longest - len(ids)) for _, ids in batch], device=self._device)
        mask = torch.tensor([[1] * length + [0] * (longest - length) for length in lengths], device=self._device)
        with loading.enough_memory(self._model, "Lower its `batch_size`."), torch.inference_mode():
            states = self._network(input_ids=padded, attention_mask=mask).last_hidden_state.float()
            for row, length in enumerate(lengths if self._unpooled else []):
                mask[row, : min(self._unpooled, length - 1)] = 0
            embeddings = self._pool(states, mask)
        for (request, ids), embedding in zip(batch, embeddings, strict=True):
            reply = Reply("answered", vectors.encode(embedding), prompt_tokens=len(ids))
            reply.sent = {"text": self._as_read(request.messages[0]["content"])}
            reply.latency = time.monotonic() - started
            record(request, reply)


load = SentenceEncoder
