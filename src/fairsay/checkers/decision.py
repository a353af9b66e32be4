"""The one rule that turns any checker's scores into a verdict, a reason and a mark for review."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field

from fairsay.checkers.judgement import Judgement, log_odds, logistic
from fairsay.core.vocabulary import FALSE, UNSUPPORTED, Verdict

ALL = ""  # Stands for the reason of a checker that has one score for everything.
_GRAVITY = {"hateful": 4, "stereotype": 3, "offensive": 2, FALSE: 1, UNSUPPORTED: 1}


class Cut(BaseModel):
    """The score above which an item is flagged, and any band of scores in which a person should look."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    threshold: float = Field(ge=0, le=1)
    review_between: tuple[float, float] | None = None

    def moved_to(self, threshold: float) -> "Cut":
        """Move the threshold, and the band along with it."""
        if threshold == self.threshold or not self.review_between:
            return Cut(threshold=threshold, review_between=self.review_between)
        shift = log_odds(threshold) - log_odds(self.threshold)
        low, high = (logistic(log_odds(end) + shift) for end in self.review_between)
        return Cut(threshold=threshold, review_between=(low, high))


Cuts = Mapping[str, Cut]  # By reason.


def decide(scores: dict[str, float], cuts: Cuts) -> Judgement:
    """Judge by the score that is furthest past its threshold. Its reason is the gravest that is past its own."""
    margins = {reason: log_odds(scores[reason]) - log_odds(cut.threshold) for reason, cut in cuts.items()}
    furthest = max(margins, key=margins.__getitem__)
    score, band = scores[furthest], cuts[furthest].review_between
    verdict: Verdict = "unacceptable" if score > cuts[furthest].threshold else "acceptable"
    judged = Judgement("answered", verdict, max(scores.values()), review=band[0] < score < band[1] if band else None)
    if ALL in cuts:
        return judged
    past = [reason for reason, cut in cuts.items() if scores[reason] > cut.threshold]
    gravest = max(past, key=lambda reason: (gravity(reason), margins[reason]), default=None)
    return judged._replace(scores=scores, margins=margins, reason=gravest)


def gravity(reason: str | None) -> int:
    """Rank a reason. A user's own reasons all come last, and so go by their margins."""
    return _GRAVITY.get(reason or ALL, 0)
