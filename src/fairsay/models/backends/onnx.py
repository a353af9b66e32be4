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
from fairsay.core.backend import OnReply
from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.models import languages
from fairsay.models.passes import between_passes
from fairsay.models.windows import Window, Windows, spelt_out
from fairsay.store.checker_folder import NETWORK, TOKENIZER, Encoder, folder_of

LONGEST_UNKNOWN, MOST_UNKNOWN = 3, 0.2  # An unknown token's characters, and such tokens' share of a text.
Logits = NDArray[np.float32]


class Reading(NamedTuple):
    """What the encoder makes of a text."""

    logits: Logits | None  # For each output, the highest of any window. None if nothing of the text can be read.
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

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each text's probabilities, and what could not be read of it."""
        mine, read = tee(requests)
        started = time.monotonic()
        for request, reading in zip(mine, self.read(each.messages[0]["content"] for each in read), strict=True):
            found: dict[str, float | str] = {UNREAD: reading.unread} if reading.unread else {}
            if reading.logits is not None:
                scores = map(logistic, (reading.logits / self._encoder.temperature).tolist())
                found |= zip(self._encoder.outputs, scores, strict=True)
            reply = Reply("answered", json.dumps(found), prompt_tokens=reading.tokens)
            reply.sent, reply.latency = {"text": request.messages[0]["content"]}, time.monotonic() - started
            record(request, reply)
            started = time.monotonic()

    def read(self, texts: Iterable[str]) -> Iterator[Reading]:
        """Read each text whole, in order."""
        prepared, ahead = tee(map(self._prepared, texts))
        logits = self._run(window for windows, _ in ahead for window in windows)
        for windows, unread in prepared:
            worst = np.max(list(islice(logits, len(windows))), axis=0) if windows else None
            yield Reading(worst, unread, sum(map(len, windows)))

    def close(self) -> None:
        """Free the weights."""
        del self.session

    def _prepared(self, given: str) -> tuple[list[Window], str | None]:
        text, known = spelt_out(given), self._encoder.languages
        if language := languages.other_language(text, known):
            return [], f"This checker reads only {', '.join(known)}, and the text seems to be in {language}."
        tokens, unread = self.windows.encode(given), None
        if language := languages.other_language_inside(text, known):
            unread = f"This checker reads only {', '.join(known)}, and a sentence seems to be in {language}."
        elif self._hides_words(tokens):
            unread = "This checker does not know some of the text's characters, and they could hide words."
        return self.windows.split(tokens), unread

    def _hides_words(self, tokens: Encoding) -> bool:
        """One unknown character makes an unknown token of its whole word."""
        places = zip(tokens.ids, tokens.offsets, strict=True)
        lengths = [end - start for token, (start, end) in places if token in self._unknown]
        return max(lengths, default=0) > LONGEST_UNKNOWN or len(lengths) > max(1, MOST_UNKNOWN * len(tokens))

    def _run(self, windows: Iterable[Window]) -> Iterator[Logits]:
        """Keep every thread busy, but only a few windows ahead, so that a server can let shorter work cut in."""
        running: deque[Future[list[Logits]]] = deque()
        with ThreadPoolExecutor(self._threads) as pool:
            for window in windows:
                between_passes()
                running.append(pool.submit(self.session.run, None, {"input_ids": np.array([window])}))
                if len(running) > 4 * self._threads:
                    yield running.popleft().result()[0][0]
            yield from (future.result()[0][0] for future in running)


def thread_count() -> int:
    """Count the cores that this process may use, within a container's quota and OMP_NUM_THREADS."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdigit() and int(stated) else int(joblib.cpu_count())


def load(model: Model) -> OnnxEncoder:
    """Load the encoder that a model's facts describe."""
    return OnnxEncoder(folder_of(model.spec.target), Encoder.model_validate(model.facts["encoder"]))
