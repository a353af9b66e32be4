"""Where to flag, and which scores to send to review."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from fairsay.core.errors import UsageError
from fairsay.training.regression import Flags, Floats


@dataclass(frozen=True)
class Target:
    """What the threshold must reach, if anything, and the largest share of items for review."""

    precision: float | None = None
    false_positive_rate: float | None = None
    review: float = 0.3
    threshold: float | None = None  # One that the user has chosen, which takes the place of the first two.

    def __post_init__(self) -> None:
        if self.precision is not None and self.false_positive_rate is not None:
            raise UsageError("Give --precision or --false-positive-rate, not both: there is one threshold.")
        if not all(share is None or 0 <= share <= 1 for share in vars(self).values()) or self.review == 1:
            raise UsageError("--precision, --false-positive-rate and --review take a share from 0 to 1.")

    def by_reason(self, reasons: Collection[str], thresholds: Mapping[str, float]) -> dict[str, Self]:
        """Return each reason's target, with any threshold of its own. They divide the share for review between them."""
        review = self.review / len(reasons)
        return {name: replace(self, threshold=thresholds.get(name, self.threshold), review=review) for name in reasons}


def threshold_for(scores: Floats, labels: Flags, target: Target) -> float:
    """Find the lowest threshold that meets the target, halfway between two scores. 1 flags nothing."""
    if target.threshold or (target.precision is None and target.false_positive_rate is None):
        return target.threshold or 0.5
    false_rate, recall, cuts = roc_curve(labels, scores, drop_intermediate=False)
    if target.precision is None:
        meets = false_rate <= target.false_positive_rate
    else:
        caught = recall * labels.sum()
        meets = caught >= target.precision * (caught + false_rate * (~labels).sum()) - 1e-9
    last = int(np.flatnonzero(meets)[-1])
    return 1.0 if last == 0 else float(cuts[last] + np.append(cuts, 0)[last + 1]) / 2


class Line(NamedTuple):
    """Where a fit draws the line: a threshold on the score, and the half-width of the band around it, in log-odds."""

    threshold: float
    band: float

    @classmethod
    def choose(cls, log_odds: Floats, labels: Flags, target: Target) -> "Line":
        """Meet the target on these items. Equal scores tie, so the band is the widest within the share for review."""
        cut = cls(threshold_for(expit(log_odds), labels, target), band=0)
        distances = np.sort(np.abs(cut.margins(log_odds)))
        edge = distances[int(target.review * len(distances))]
        return cut._replace(band=float(edge + distances[distances < edge - 1e-9].max(initial=-edge)) / 2)

    @property
    def review_between(self) -> tuple[float, float]:
        """The band's two ends, as scores."""
        return float(expit(self._centre - self.band)), float(expit(self._centre + self.band))

    def margins(self, log_odds: Floats) -> Floats:
        """Return how far each item lies above the threshold, in log-odds."""
        return log_odds - self._centre

    @property
    def _centre(self) -> float:
        return float(logit(np.clip(self.threshold, 1e-12, 1 - 1e-12)))
