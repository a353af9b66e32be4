"""Heads that give a score for each reason, such as `hateful`, and hold each to a threshold of its own."""

from typing import ClassVar, Literal, Self

from fairsay.tasks.checkers.fitted_heads import FittedHead, LinearHead
from fairsay.tasks.checkers.heads import Head
from fairsay.tasks.checkers.judgement import Evidence, Judgement, is_flagged, log_odds
from fairsay.tasks.checkers.whole_text import worst_of


class ByReasonHead(FittedHead):
    """A logistic regression for each reason, all over the same features."""

    name: Literal["by-reason"] = "by-reason"
    reasons: dict[str, LinearHead]

    columns: ClassVar[tuple[str, ...]] = ("review", "reviewed", "reason", "scores")

    @property
    def scored_reasons(self) -> tuple[str, ...]:
        """The reasons that it gives a score for."""
        return tuple(self.reasons)

    @property
    def thresholds(self) -> dict[str, float]:
        """The threshold of each reason."""
        return {reason: head.threshold for reason, head in self.reasons.items()}

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Flag the item for the reason that is furthest past its threshold. The highest score is the item's."""
        judged = {reason: head.judge(evidence, parser) for reason, head in self.reasons.items()}
        scores = {reason: each.score for reason, each in judged.items() if each.score is not None}
        if len(scores) < len(judged):
            return Judgement("unparsed", review=True)
        margins = {reason: log_odds(scores[reason]) - log_odds(head.threshold) for reason, head in self.reasons.items()}
        furthest = max(margins, key=margins.__getitem__)
        reason = furthest if is_flagged(judged[furthest]) else None
        return judged[furthest]._replace(score=max(scores.values()), scores=scores, margins=margins, reason=reason)

    def require_width(self, width: int) -> None:
        """Refuse a model that does not give as many features as each reason has weights."""
        for head in self.reasons.values():
            head.require_width(width)

    def with_thresholds(self, thresholds: dict[str, float], only: frozenset[str]) -> Self:
        """Keep the reasons in `only`, or all if it is empty, and move their thresholds."""
        kept = {
            reason: head.with_thresholds({"": thresholds.get(reason, thresholds.get("", head.threshold))}, only)
            for reason, head in self.reasons.items()
            if reason in only or not only
        }
        return type(self)(reasons=kept)


class AnyReasonHead(Head):
    """Joins checkers that score different reasons on different features, as if they were one."""

    name: Literal["any-reason"] = "any-reason"
    answer: Literal["any reason"] = "any reason"

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Take the worst of the members' judgements, with every member's scores and the source that one has found."""
        members = [member[parser] if member else Judgement("error") for member in evidence.members]
        sourced = next((member for member in members if member.source), members[0])
        return worst_of(members)._replace(source=sourced.source, explanation=sourced.explanation)
