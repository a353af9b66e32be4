"""The JSON file that `calibrate` and `train` write: a panel, heads over a model's features, or new cuts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json

from fairsay.checkers.chains import searching
from fairsay.checkers.checker import Checker, by_spans, combine, whole_and_by_piece
from fairsay.checkers.decision import Cuts
from fairsay.checkers.heads.fitted import ByReasonHead, LinearHead, PanelHead
from fairsay.checkers.heads.whole_text import AnyReasonHead
from fairsay.core.atomic import write_json
from fairsay.core.errors import UsageError, describe
from fairsay.core.model import Model
from fairsay.core.vocabulary import FALSE, UNSUPPORTED, Kind, Unit
from fairsay.store.checker_folder import MANIFEST
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.upgrades import upgraded_file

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
    languages: list[str] = []  # Those in which its heads may pass a text. Empty: any.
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
            if isinstance(content, dict) and "type" in content and path.name == MANIFEST:
                raise UsageError(f"{path} is the manifest of a checker. Name its folder.")
            head = str(content.get("head")) if isinstance(content, dict) else ""
            return _FORMS.get(head, OneScoreFile).model_validate(upgraded_file(content))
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

    @property
    def figures(self) -> list[dict[str, Any]]:
        """How well it did on items that its fit had not seen."""
        return self.cross_validated

    @property
    def cuts(self) -> Cuts:
        """The threshold and the band for review of each reason."""
        checkers = self.build(StepRecord.stand_in, lambda: None)
        return {reason: cut for checker in checkers for reason, cut in checker.cuts.items()}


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
            linear = LinearHead(**fit, languages=tuple(self.languages))
            checkers = [replace(part, strategy=self.name, head=linear) for part in parts]
        else:
            head = PanelHead(**fit, member_ids=tuple(record.checker_id for record in records))
            checkers = [combine(" + ".join(dict.fromkeys(part.model for part in parts)), self.name, head, parts)]
        return [by_spans(replace(checker, fitted_items=tuple(self.fitted_items)), self.by) for checker in checkers]


class RecordedFile(CheckerFile):
    """Checkers just as they are recorded, such as a classifier with the cuts that `calibrate` chose for it."""

    head: Literal["recorded"] = "recorded"

    def build(self, find_model: FindModel, find_collection: FindCollection) -> list[Checker]:
        """Build the checker for each kind of item."""
        checkers = (record.build(find_model) for record in self.records())
        return [replace(checker, strategy=self.name, fitted_items=tuple(self.fitted_items)) for checker in checkers]


class ByReasonFile(CheckerFile):
    """A head for each reason. `unsupported` reads a text with its source, and the others read the text alone."""

    head: Literal["by-reason"] = "by-reason"
    reasons: dict[str, LinearHead] = Field(min_length=1)
    whole_answers: bool = False  # Whether `unsupported` was fitted on whole answers, and not on their sentences.
    # The reasons that a long text's sentences are also judged for, with what is added to their log-odds there. Each
    # sentence is another chance of a false alarm.
    sentence_shifts: dict[str, float] = Field(default={}, exclude_if=lambda shifts: not shifts)

    @property
    def for_sentences(self) -> dict[str, LinearHead]:
        """The heads that have a shift, as they judge a sentence."""
        return {
            reason: LinearHead.model_validate(head.model_dump() | {"intercept": head.intercept + shift})
            for reason, head in self.reasons.items()
            if (shift := self.sentence_shifts.get(reason)) is not None
        }

    def build(self, find_model: FindModel, find_collection: FindCollection) -> list[Checker]:
        """Build the checker for each kind of item. With a collection, a claim is checked against its passages."""
        parts = [record.build(find_model) for record in self.records()]
        support = next((part for part in parts if part.chain[-1].reads_source), None)
        alone = {part.kind: part for part in parts if part is not support}
        of_text = {reason: head for reason, head in self.reasons.items() if reason != UNSUPPORTED}
        checkers: dict[Kind, Checker] = {
            kind: by_spans(self._without_source(part, of_text), self.by)
            for kind, part in alone.items()
            if of_text and kind != "document"
        }
        if support and UNSUPPORTED in self.reasons:
            beside = {reason: head for reason, head in of_text.items() if reason != FALSE}
            collection = find_collection()
            for part in [support, *([searching(support, collection)] if collection else [])]:
                members = [
                    self._scoring(part, {UNSUPPORTED: self.reasons[UNSUPPORTED]}),
                    *([self._scoring(alone[part.kind], beside)] if beside else []),
                ]
                joined = combine(part.model, self.name, AnyReasonHead(), members)
                checkers[part.kind] = by_spans(joined, None if self.whole_answers else "sentence")
        return [replace(checker, fitted_items=tuple(self.fitted_items)) for checker in checkers.values()]

    def _without_source(self, features: Checker, reasons: dict[str, LinearHead]) -> Checker:
        whole, for_sentences = self._scoring(features, reasons), self.for_sentences
        return whole_and_by_piece(whole, self._scoring(features, for_sentences)) if for_sentences else whole

    def _scoring(self, features: Checker, reasons: dict[str, LinearHead]) -> Checker:
        head = ByReasonHead(reasons=reasons, languages=tuple(self.languages))
        return replace(features, strategy=self.name, head=head)


_FORMS: dict[str, type[CheckerFile]] = {"by-reason": ByReasonFile, "recorded": RecordedFile}
