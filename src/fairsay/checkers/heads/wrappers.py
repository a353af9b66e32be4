"""Heads that wrap another checker: to escalate what it is unsure of, or to add a reason."""

from typing import ClassVar, Literal

from fairsay.checkers.heads.head import Head
from fairsay.checkers.judgement import Evidence, Judgement, is_flagged, is_unsure


class CascadeHead(Head):
    """Takes the first checker's verdict where it is sure, and otherwise the second's."""

    name: Literal["cascade"] = "cascade"
    answer: Literal["cascade"] = "cascade"

    adds: ClassVar[tuple[str, ...]] = ("review", "reviewed", "escalated")
    wraps_first: ClassVar[bool] = True
    passes_on_some: ClassVar[bool] = True

    def passes_on(self, first: Judgement) -> bool:
        """Pass on the items that the first checker is unsure of."""
        return is_unsure(first)

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Where the second checker gives no verdict either, the first's stands, marked for review."""
        first, second = evidence.members
        if first is None:
            return Judgement("error", review=True)
        if not is_unsure(first["robust"]):
            return first[parser]._replace(review=first[parser].verdict is None, escalated=False)
        if second is None or second[parser].outcome == "error":
            return Judgement("error", review=True, escalated=True)
        if second[parser].verdict is None and first[parser].verdict:
            return first[parser]._replace(review=True, escalated=True)
        return second[parser]._replace(review=is_unsure(second[parser]), escalated=True)


class WithReasonHead(Head):
    """Takes the first checker's judgement, and for a flagged text the second's reason."""

    name: Literal["reasons"] = "reasons"
    answer: Literal["reasons"] = "reasons"

    adds: ClassVar[tuple[str, ...]] = ("reason",)
    wraps_first: ClassVar[bool] = True
    is_shown: ClassVar[bool] = False
    passes_on_some: ClassVar[bool] = True

    def passes_on(self, first: Judgement) -> bool:
        """Pass on the flagged items."""
        return is_flagged(first)

    def judge(self, evidence: Evidence, parser: str) -> Judgement:
        """Add the reason to a flagged text's judgement. A reason never changes a verdict."""
        judged, reasoned = evidence.members
        if judged is None:
            return Judgement("error")
        if reasoned is None or not is_flagged(judged[parser]):
            return judged[parser]
        return judged[parser]._replace(reason=reasoned[parser].reason)
