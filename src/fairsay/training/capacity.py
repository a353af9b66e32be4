"""A band for review that is as wide as a moderator's capacity. It needs texts, and no labels."""

from collections.abc import Sequence

import numpy as np

from fairsay.checkers.decision import ALL, Cut, Cuts
from fairsay.checkers.judgement import Judgement, log_odds
from fairsay.core.errors import UsageError
from fairsay.training import intervals
from fairsay.training.thresholds import Line, Target
from fairsay.training.validation import Figure


def bands_for(judgements: Sequence[Judgement], present: Cuts, share: float) -> tuple[Cuts, list[Figure]]:
    """Put one band around all thresholds, so that at most a share of these texts is for review. Also return figures.

    A text with no verdict is always for review, so it takes up some of that share.
    """
    margins = np.array([_margin(each, present) for each in judgements if each.verdict])
    unjudged = len(judgements) - len(margins)
    if unjudged > share * len(judgements):
        raise UsageError(
            f"{unjudged / len(judgements):.1%} of these texts get no verdict, and those are always for review. "
            "Give a larger --review, or choose a checker that reads them."
        )
    left = Target(review=(share * len(judgements) - unjudged) / len(margins))
    band = Line.choose(margins, margins > 0, left).band
    cuts = {
        reason: Cut(threshold=cut.threshold, review_between=Line(cut.threshold, band).review_between)
        for reason, cut in present.items()
    }
    counts = {"flagged": (margins > 0).sum(), "sent to review": (abs(margins) < band).sum() + unjudged}
    rows = np.arange(len(judgements))
    return cuts, [{"figure": name, **intervals.share(rows < n, rows >= 0, rows)} for name, n in counts.items()]


def _margin(judgement: Judgement, cuts: Cuts) -> float:
    if judgement.margins:
        return max(judgement.margins.values())
    return log_odds(judgement.score or 0) - log_odds(cuts[ALL].threshold)
