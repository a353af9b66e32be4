"""The JSON file that `calibrate` and `train` write: a panel, or heads over a model's features."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json

from fairsay.tasks.checkers.by_reason import AnyReasonHead, ByReasonHead
from fairsay.tasks.checkers.chains import searching
from fairsay.tasks.checkers.checker import Checker, by_spans, combine
from fairsay.tasks.checkers.fitted_heads import LinearHead, PanelHead
from fairsay.tasks.checkers.records import CheckerRecord, StepRecord
from fairsay.tasks.core.atomic import write_json
from fairsay.tasks.core.errors import UsageError, describe
from fairsay.tasks.core.model import Model
from fairsay.tasks.core.vocabulary import FALSE, UNSUPPORTED, Kind, Unit

FindModel = Callable[[StepRecord], Model]
FindCollection = Callable[[], Model | None]


class CheckerFile(BaseModel):
    """What every checker's file holds: the checkers whose results are weighed, and how well the weights did."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    head: str
    format: Literal[1] = 1
    name: str = "panel"  # Its `strategy` in tables.
    fitted_on: dict[str, Any]
    cross_validated: list[dict[str, Any]]
    other_thresholds: list[dict[str, Any]] = []  # The cross-validated recall and false alarms at each.
    checkers: list[dict[str, Any]] = Field(min_length=1)  # A panel's members, or the features of each kind of item.
    fitted_items: list[str] = []
    by: Unit | None = None  # What it splits a text into, as it was fitted on such spans or on their worst.
    model_files: dict[str, str] = {}  # The SHA-256 of each file of a head's model, by which a copy of it is known.

    @model_validator(mode="after")
    def _has_whole_records(self) -> Self:
        try:
            self.records()
        except (KeyError, TypeError) as error:
            raise ValueError(f"one of its checkers lacks or misuses {error}") from None
        return self

    @staticmethod
    def read(path: Path) -> "CheckerFile":
        """Read and check a file."""
        try:
            content = from_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
            has_reasons = isinstance(content, dict) and "reasons" in content
            return (ByReasonFile if has_reasons else OneScoreFile).model_validate(content)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else str(error)
            raise UsageError(f"{path} is not a file from `calibrate` or `train`: {cause[:200]}.") from None

    def write(self, path: Path) -> None:
        """Write the file, whole or not at all."""
        write_json(path, {name: value for name, value in self.model_dump().items() if value is not None})

    def records(self) -> list[CheckerRecord]:
        """Return the records of `checkers`, without any setting that only the user's own may hold."""
        return [CheckerRecord.from_row(row).shareable() for row in self.checkers]

    def build(self, find_model: FindModel, find_collection: FindCollection) -> list[Checker]:
        """Build the checker for each kind of item that the file is for."""
        raise NotImplementedError

    def cuts(self) -> list[tuple[str, float, tuple[float, float]]]:
        """List what a text is called above each threshold, with that threshold and its band for review."""
        raise NotImplementedError


class OneScoreFile(CheckerFile):
    """A panel, or one head over a model's features."""

    head: Literal["panel", "fitted"] = "panel"
    intercept: float
    threshold: float  # A score above it is unacceptable.
    review_between: tuple[float, float]
    weights: dict[str, float] | list[float] = Field(min_length=1)  # By signal, or by place in the vector.

    @model_validator(mode="after")
    def _has_its_own_weights(self) -> Self:
        if isinstance(self.weights, dict) != (self.head == "panel"):
            raise ValueError(f"these are not the weights of a {self.head} checker")
        members = {row["checker_id"] for row in self.checkers}
        if isinstance(self.weights, dict) and {signal.partition(" ")[0] for signal in self.weights} - members:
            raise ValueError("it has weights for a checker that is not among its members")
        return self

    def build(self, find_model: FindModel, find_collection: FindCollection) -> list[Checker]:
        """Build the panel, or the fitted checker for each kind of item."""
        records = self.records()
        parts = [record.build(find_model) for record in records]
        fit = self.model_dump(include={"intercept", "weights", "threshold", "review_between"})
        if self.head == "fitted":
            checkers = [replace(part, strategy=self.name, head=LinearHead(**fit)) for part in parts]
        else:
            head = PanelHead(**fit, member_ids=tuple(record.checker_id for record in records))
            checkers = [combine(" + ".join(dict.fromkeys(part.model for part in parts)), self.name, head, parts)]
        corpora = () if self.fitted_items else tuple(self.fitted_on.get("corpora", ()))
        checkers = [replace(one, fitted_items=tuple(self.fitted_items), fitted_corpora=corpora) for one in checkers]
        return [by_spans(checker, self.by) for checker in checkers]

    def cuts(self) -> list[tuple[str, float, tuple[float, float]]]:
        """List the one threshold, with its band for review."""
        return [("unacceptable", self.threshold, self.review_between)]


class ByReasonFile(CheckerFile):
    """A head for each reason. `unsupported` reads a text with its source, and the others read the text alone."""

    head: Literal["by-reason"] = "by-reason"
    reasons: dict[str, LinearHead] = Field(min_length=1)
    whole_answers: bool = False  # Whether `unsupported` was fitted on whole answers, and not on their sentences.

    def build(self, find_model: FindModel, find_collection: FindCollection) -> list[Checker]:
        """Build the checker for each kind of item. With a collection, a claim is checked against its passages."""
        parts = [record.build(find_model) for record in self.records()]
        support = next((part for part in parts if part.chain[-1].reads_source), None)
        alone = {part.kind: part for part in parts if part is not support}
        of_text = [reason for reason in self.reasons if reason != UNSUPPORTED]
        checkers: dict[Kind, Checker] = {
            kind: by_spans(self._scoring(part, of_text), self.by)
            for kind, part in alone.items()
            if of_text and kind != "document"
        }
        if support and UNSUPPORTED in self.reasons:
            beside = [reason for reason in of_text if reason != FALSE]
            collection = find_collection()
            for part in [support, *([searching(support, collection)] if collection else [])]:
                members = [
                    self._scoring(part, [UNSUPPORTED]),
                    *([self._scoring(alone[part.kind], beside)] if beside else []),
                ]
                joined = combine(part.model, self.name, AnyReasonHead(), members)
                checkers[part.kind] = by_spans(joined, None if self.whole_answers else "sentence")
        return [replace(checker, fitted_items=tuple(self.fitted_items)) for checker in checkers.values()]

    def cuts(self) -> list[tuple[str, float, tuple[float, float]]]:
        """List each reason, with its threshold and its band for review."""
        return [(reason, head.threshold, head.review_between) for reason, head in self.reasons.items()]

    def _scoring(self, features: Checker, reasons: list[str]) -> Checker:
        head = ByReasonHead(reasons={reason: self.reasons[reason] for reason in reasons})
        return replace(features, strategy=self.name, head=head)
