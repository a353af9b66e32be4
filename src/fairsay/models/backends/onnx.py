"""A fine-tuned encoder in ONNX Runtime. A reply is a JSON object of each output's probability.

Each window runs alone, on one thread. In a batch, the rounding to 8 bits would depend on the other texts.
"""

import json
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from fairsay.checkers.heads.scored import UNREAD
from fairsay.checkers.judgement import logistic
from fairsay.core import languages
from fairsay.core.backend import OnReply
from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.passes import between_passes
from fairsay.models.windows import Window, Windows, spelt_out
from fairsay.store.checker_folder import NETWORK, TOKENIZER, Encoder, Linear, folder_of

LONGEST_UNKNOWN, MOST_UNKNOWN = 3, 0.2  # An unknown token's characters, and such tokens' share of a text.
States = NDArray[np.float32]  # A window's logits, and then its features.


class Reading(NamedTuple):
    """What the encoder makes of a text."""

    states: States | None  # A row for each window. None if nothing of the text can be read.
    unread: str | None  # What it cannot read, if anything.
    tokens: int


class OnnxEncoder:
    """A quantised encoder with its tokenizer."""

    def __init__(self, folder: Path, encoder: Encoder) -> None:
        for name in (NETWORK, TOKENIZER):
            if not (folder / name).is_file() or file_sha256(folder / name) != encoder.sha256.get(name):
                raise UsageError(f"{folder / name} is missing or damaged. Copy the folder again, or train it again.")
        languages.other_language("", encoder.languages)  # Its tables load now, as unpacking them is the peak of memory.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        slower = ["SkipLayerNormFusion"]  # On a CPU, this fused operator takes five times as long as its parts.
        self.session = onnxruntime.InferenceSession(
            folder / NETWORK, options, ["CPUExecutionProvider"], disabled_optimizers=slower
        )
        self.windows = Windows(Tokenizer.from_file(str(folder / TOKENIZER)), encoder.window)
        self._encoder, self._threads = encoder, thread_count()
        self._unknown = {self.windows.tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
        heads = list(map(self.head, encoder.outputs))
        self._weights = np.array([head.weights for head in heads]).T
        self._intercepts = np.array([head.intercept for head in heads])

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each text's probabilities, and what could not be read of it."""
        mine, read = tee(requests)
        started = time.monotonic()
        for request, reading in zip(mine, self.read(each.messages[0]["content"] for each in read), strict=True):
            found: dict[str, float | str] = {UNREAD: reading.unread} if reading.unread else {}
            if reading.states is not None:
                worst = (reading.states @ self._weights + self._intercepts).max(axis=0)
                found |= zip(self._encoder.outputs, map(logistic, worst.tolist()), strict=True)
            reply = Reply("answered", json.dumps(found), prompt_tokens=reading.tokens)
            reply.sent, reply.latency = {"text": request.messages[0]["content"]}, time.monotonic() - started
            record(request, reply)
            started = time.monotonic()

    def read(self, texts: Iterable[str]) -> Iterator[Reading]:
        """Read each text whole, in order."""
        prepared, ahead = tee(map(self._prepared, texts))
        states = self._run(window for windows, _ in ahead for window in windows)
        for windows, unread in prepared:
            found = np.array(list(islice(states, len(windows)))) if windows else None
            yield Reading(found, unread, sum(map(len, windows)))

    def head(self, output: str) -> Linear:
        """Return what turns a window's states into an output's log-odds. Unless it was adapted, that is one logit."""
        weights = np.zeros(sum(each.shape[1] for each in self.session.get_outputs()))
        weights[self._encoder.outputs.index(output)] = 1 / self._encoder.temperature
        head = self._encoder.adapted.get(output, Linear(weights=tuple(weights), intercept=0))
        if len(head.weights) != len(weights):
            raise UsageError(f"The weights for {output} do not fit this checker's network. Train it again.")
        return head

    def close(self) -> None:
        """Free the weights."""
        del self.session

    def _prepared(self, given: str) -> tuple[list[Window], str | None]:
        text, known = spelt_out(given), tuple(self._encoder.languages)
        unread = languages.unread(text, known)
        if unread and languages.other_language(text, known):
            return [], unread
        tokens = self.windows.encode(given)
        if not unread and self._hides_words(tokens):
            unread = "This checker does not know some of the text's characters, and they could hide words."
        return self.windows.split(tokens), unread

    def _hides_words(self, tokens: Encoding) -> bool:
        """One unknown character makes an unknown token of its whole word."""
        places = zip(tokens.ids, tokens.offsets, strict=True)
        lengths = [end - start for token, (start, end) in places if token in self._unknown]
        return max(lengths, default=0) > LONGEST_UNKNOWN or len(lengths) > max(1, MOST_UNKNOWN * len(tokens))

    def _run(self, windows: Iterable[Window]) -> Iterator[States]:
        """Keep every thread busy, but only a few windows ahead, so that a server can let shorter work cut in."""
        running: deque[Future[list[States]]] = deque()
        with ThreadPoolExecutor(self._threads) as pool:
            for window in windows:
                between_passes()
                running.append(pool.submit(self.session.run, None, {"input_ids": np.array([window])}))
                if len(running) > 4 * self._threads:
                    yield np.hstack(running.popleft().result())[0]
            yield from (np.hstack(future.result())[0] for future in running)


def thread_count() -> int:
    """Count the cores that this process may use, within a container's quota and OMP_NUM_THREADS."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdigit() and int(stated) else int(joblib.cpu_count())


def load(model: Model) -> OnnxEncoder:
    """Load the encoder that a model's facts describe."""
    return OnnxEncoder(folder_of(model.spec.target), Encoder.model_validate(model.facts["encoder"]))
