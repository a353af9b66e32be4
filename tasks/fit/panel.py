"""The `panel` head: a weighted sum of several checkers' signals, with a threshold and a band for review."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from fairsay.tasks.method.errors import UsageError, describe

Reading = Mapping[str, Any]  # One checker's verdict on one item, under one parser.

SUREST = 1e-3  # A score nearer to 0 or 1 than this says no more.


def logit(probability: float, surest: float = 1e-12) -> float:
    bounded = min(max(probability, surest), 1 - surest)
    return math.log(bounded / (1 - bounded))


def signals(readings: Sequence[Reading]) -> dict[str, float]:
    """A verdict is +1 or -1, a score its log-odds on a like scale. What is missing is left out, and counts as 0."""
    found = {}
    for reading in readings:
        if reading["verdict"]:
            found[f"{reading['checker_id']} {reading['parser']}"] = (
                1.0 if reading["verdict"] == "unacceptable" else -1.0
            )
        if reading["score"] is not None and reading["parser"] == "robust":
            found[f"{reading['checker_id']} score"] = logit(reading["score"], SUREST) / -logit(SUREST)
    return found


class Panel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    head: Literal["panel"] = "panel"
    format: Literal[1] = 1
    intercept: float
    weights: dict[str, float]
    threshold: float  # A score above it is unacceptable.
    review_between: tuple[float, float]
    fitted_on: dict[str, Any]
    cross_validated: list[dict[str, Any]]
    checkers: list[dict[str, Any]]

    @classmethod
    def read(cls, path: Path) -> "Panel":
        try:
            return cls.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError as error:
            raise UsageError(f"{path} is not a file from `fairsay calibrate`: {describe(error)[:200]}.") from None

    def judge(self, readings: Sequence[Reading]) -> dict[str, Any]:
        own = [reading for reading in readings if reading["parser"] == "robust"]
        if len(own) < len(self.checkers) or any(reading["outcome"] == "error" for reading in own):
            return {"outcome": "error", "review": True}
        if not any(reading["verdict"] for reading in own):
            return {**own[0], "review": True}
        total = self.intercept + sum(self.weights.get(name, 0) * value for name, value in signals(readings).items())
        score = 1 / (1 + math.exp(-total))
        verdict = "unacceptable" if score > self.threshold else "acceptable"
        # The reasons come from a member that agrees, and states a fact if any does.
        speaker = max(own, key=lambda reading: (reading["verdict"] == verdict, bool(reading["fact"])))
        unsure = self.review_between[0] < score < self.review_between[1]
        withheld = any(reading["outcome"] in ("filtered", "refused") for reading in own)
        return {**speaker, "verdict": verdict, "outcome": "answered", "score": score, "review": unsure or withheld}
