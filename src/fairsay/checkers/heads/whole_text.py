"""A whole's verdict from those of its parts: the spans of a long text, or checkers that score different reasons."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

from fairsay.checkers.decision import gravity
from fairsay.checkers.heads.head import Head
from fairsay.checkers.judgement import Evidence, Judgement, is_flagged
from fairsay.core.vocabulary import Mark, Unit


class SpansHead(Head):
    """Has one checker judge each sentence or paragraph."""

    name: Literal["spans"] = "spans"
    answer: Unit

    adds: ClassVar[tuple[str, ...]] = ("spans",)
    wraps_first: ClassVar[bool] = True

    @property
    def unit(self) -> Unit:
        """What its member sees in place of whole texts."""
        return self.answer

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Judge a text as its worst span. `members` holds the judgements of the spans."""
        spans = [span[parser] if span else Judgement("error") for span in evidence.members]
        marks = [mark for place, span in zip(evidence.places, spans, strict=False) for mark in marks_at(place, span)]
        return worst_of(spans)._replace(marks=marks if evidence.places else None)


class AnyReasonHead(Head):
    """Joins checkers that score reasons on different features, as if they were one."""

    name: Literal["any-reason"] = "any-reason"
    answer: Literal["any reason"] = "any reason"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Take the worst of the members' judgements, with every member's scores and the source that one has found."""
        members = [member[parser] if member else Judgement("error") for member in evidence.members]
        sourced = next((member for member in members if member.source), members[0])
        return worst_of(members)._replace(source=sourced.source, explanation=sourced.explanation)


def marks_at(place: Mark, span: Judgement) -> list[Mark]:
    """Return what is flagged of a span, as places in its text: the words that it marks, or else all of it."""
    moved = [Mark(start=place["start"] + mark["start"], end=place["start"] + mark["end"]) for mark in span.marks or []]
    return (moved or [place]) if is_flagged(span) else []


def worst_of(parts: Sequence[Judgement]) -> Judgement:
    """Judge a whole as its worst part, with each reason's highest score. It is acceptable only if every part is."""
    if not parts:
        return Judgement("empty")
    worst = max(parts, key=severity)
    if worst.escalated is not None:
        worst = worst._replace(escalated=any(part.escalated for part in parts))
    if narrowed := [part.source_narrowed for part in parts if part.source_narrowed is not None]:
        worst = worst._replace(source_narrowed=any(narrowed))
    if worst.scores:
        scores, margins = _highest(part.scores for part in parts), _highest(part.margins for part in parts)
        worst = worst._replace(score=max(scores.values()), scores=scores, margins=margins)
        if worst.review is not None:  # One flag that is sure settles the verdict, whatever its reason.
            flags = [part.review for part in parts if is_flagged(part)]
            worst = worst._replace(review=all(flags) if flags else any(part.review for part in parts))
    if worst.review is not None and any(part.verdict is None for part in parts):
        worst = worst._replace(review=True)
    return worst


def severity(judgement: Judgement) -> tuple[bool, bool, bool, int, float]:
    """Order judgements: acceptable, then no verdict, then a failed call, then unacceptable by reason; each by score."""
    strength = max(judgement.margins.values()) if judgement.margins else judgement.score or 0
    return (
        is_flagged(judgement),
        judgement.outcome == "error",
        judgement.verdict is None,
        gravity(judgement.reason),
        strength,
    )


def _highest(by_reason: Iterable[dict[str, float] | None]) -> dict[str, float]:
    highest: dict[str, float] = {}
    for values in by_reason:
        highest |= {reason: max(value, highest.get(reason, value)) for reason, value in (values or {}).items()}
    return highest
