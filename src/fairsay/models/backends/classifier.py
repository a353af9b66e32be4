"""Sequence classifiers as a backend. A reply is a JSON object of each label's probability."""

import json
import logging
import time
from collections.abc import Iterable
from typing import Any

import torch
from more_itertools import chunked
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from fairsay.checkers.heads.replies import NARROWED
from fairsay.checkers.strategies import sources
from fairsay.core.backend import OnReply
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.models import loading
from fairsay.models.engine import linear
from fairsay.models.engine.kernels import with_fast_kernels
from fairsay.models.hardware import pick_device
from fairsay.models.passes import between_passes

log = logging.getLogger(__name__)

SORT_WINDOW = 512
TOKENS_PER_BATCH = 1024  # On a CPU.
GPU_TOKENS_PER_BATCH = 16 * TOKENS_PER_BATCH
OVERSHOOT = 0.5  # How far a regression's score may lie outside 0 to 1, and still count as that bound.
# The paper's NLI model reads both sentences as one string.
SINGLE_STRING = "{hypothesis} is entailed by {premise}."


class Classifier:
    """A Hugging Face sequence classifier, in this process."""

    def __init__(self, model: Model) -> None:
        device = pick_device(model.spec.device)
        log.info("Loading %s on %s.", model.name, device)
        self._model = model
        self._tokenizer = loading.pretrained(AutoTokenizer, model, model.spec.tokenizer, split_special_tokens=True)
        network = loading.weights(AutoModelForSequenceClassification, model, device)
        self._context = loading.longest_input(model, network, self._tokenizer)
        self._network = with_fast_kernels(network, model.spec)
        self._has_warned = False

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Classify the requests in batches of similar length, and record each reply. No text is truncated.

        A message in the role `source` is narrowed to the closest passages that fit, and the reply says so.
        """
        batch_tokens = TOKENS_PER_BATCH if self._network.device.type == "cpu" else GPU_TOKENS_PER_BATCH
        for window in chunked(requests, SORT_WINDOW):
            encoded = [(request, self._tokenizer(*self._texts(request), verbose=False)) for request in window]
            batch: list[tuple[Request, Any]] = []
            for request, inputs in sorted(encoded, key=lambda pair: len(pair[1]["input_ids"])):
                length = len(inputs["input_ids"])
                if length > self._context:
                    record(request, Reply("too_long", error=f"{length:,} tokens exceed a context of {self._context}."))
                    continue
                batch.append((request, inputs))
                if len(batch) * length >= batch_tokens:
                    self._classify(batch, record)
                    batch = []
            if batch:
                self._classify(batch, record)

    def close(self) -> None:
        """Free the weights."""
        del self._network
        linear.release()
        loading.release()

    def _texts(self, request: Request) -> list[str]:
        first, *others = (message["content"] for message in request.messages)
        if request.messages[0]["role"] == "source":
            first = sources.fitting(first, others[0], lambda source: self._fits([source, *others]))
        return self._as_input([first, *others])

    def _fits(self, texts: list[str]) -> bool:
        return len(self._tokenizer(*self._as_input(texts), verbose=False)["input_ids"]) <= self._context

    def _as_input(self, texts: list[str]) -> list[str]:
        if self._model.spec.single_string and len(texts) == 2:
            return [SINGLE_STRING.format(premise=texts[0].removesuffix("."), hypothesis=texts[1].removesuffix("."))]
        return texts

    def _classify(self, batch: list[tuple[Request, Any]], record: OnReply) -> None:
        between_passes()
        started = time.monotonic()
        padded = self._tokenizer.pad([inputs for _, inputs in batch], return_tensors="pt").to(self._network.device)
        with loading.enough_memory(self._model, "Give it another `device`."), torch.inference_mode():
            logits = self._network(**padded).logits.float()
        for (request, inputs), row in zip(batch, logits.cpu(), strict=True):
            reply = self._reply(row)
            reply.sent, reply.prompt_tokens = {"texts": self._texts(request)}, len(inputs["input_ids"])
            if request.messages[0]["role"] == "source" and not self._fits([m["content"] for m in request.messages]):
                reply.text = json.dumps(json.loads(reply.text) | {NARROWED: True})
            reply.latency = time.monotonic() - started
            record(request, reply)

    def _reply(self, logits: torch.Tensor) -> Reply:
        """Turn one text's outputs into probabilities. Those of a regression are scores already."""
        if not self._model.facts.get("regression"):
            probabilities = logits.sigmoid() if self._model.spec.multi_label else logits.softmax(-1)
        elif strays := [score for score in logits.tolist() if not -OVERSHOOT <= score <= 1 + OVERSHOOT]:
            error = f"{self._model.name} gave a score of {strays[0]:.3g}, so its scale is not from 0 to 1."
            if not self._has_warned:
                log.warning("%s Such texts get no verdict. Give its verdicts with --predictions instead.", error)
                self._has_warned = True
            return Reply("unparsed", self._by_label(logits), error=error)
        else:
            probabilities = logits.clamp(0, 1)
        return Reply("answered", self._by_label(probabilities))

    def _by_label(self, values: torch.Tensor) -> str:
        return json.dumps(dict(zip(self._model.spec.labels, values.tolist(), strict=True)))


load = Classifier
