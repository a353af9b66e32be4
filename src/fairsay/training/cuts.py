"""A threshold and a band for each reason of a checker, at which its verdicts as a whole meet a target.

A regression puts all reasons on one scale, with an intercept for each. A reason with few labels so moves with the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairsay.checkers.decision import Cut, Cuts
from fairsay.checkers.judgement import log_odds, logistic
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Item
from fairsay.training.fitting import Example, as_table, validated
from fairsay.training.labelled import Pool
from fairsay.training.reasons import own_labels
from fairsay.training.regression import Examples, Floats
from fairsay.training.thresholds import Target
from fairsay.training.validation import Figure, Validation

Margins = dict[str, float]  # How far each reason is past its present threshold, in log-odds.


@dataclass(frozen=True)
class _ByReason(Examples):
    """Examples whose features are margins. NaN stands for a reason that an item is not scored, or labelled, for."""

    reason_labels: Floats


class _Scale(NamedTuple):
    slope: float
    intercepts: Floats
    fair_log_odds: Floats

    def log_odds(self, features: Floats) -> Floats:
        """Return the log-odds of each item's likeliest reason."""
        return np.asarray(np.nanmax(self.slope * features + self.intercepts, axis=1))


def fit_cuts(pool: Pool, margins: Sequence[Margins | None], present: Cuts, target: Target) -> tuple[Cuts, list[Figure]]:
    """Return each reason's cut, and the cross-validated figures."""
    scored = [(row, found) for row, found in zip(pool.rows, margins, strict=True) if found]
    pool.keep(margins, "got no verdict from the checker")
    reasons = [reason for reason in present if any(reason in found for _, found in scored)]

    def columns(values: dict[str, float]) -> Floats:
        return np.array([values.get(reason, np.nan) for reason in reasons])

    table = as_table([Example(row, columns(found), row.item.gold) for row, found in scored])
    labels = np.array([columns(_labels(row.item, found)) for row, found in scored])
    scale, line, figures, _ = validated(_ByReason(**vars(table), reason_labels=labels), _VALIDATION, target)
    if scale.slope <= 0:
        raise UsageError(
            "This checker scores the acceptable items higher than the others. Check which way the labels point."
        )
    cuts = dict(present)
    for reason, intercept, has_fault in zip(reasons, scale.intercepts, (labels == 1).any(axis=0), strict=True):
        ends = ((log_odds(end) - intercept) / scale.slope for end in (line.threshold, *line.review_between))
        threshold, low, high = (logistic(log_odds(present[reason].threshold) + margin) for margin in ends)
        lowest = 0 if has_fault else present[reason].threshold  # Only its own faults can speak for flagging more.
        cuts[reason] = Cut(threshold=threshold, review_between=(low, high)).moved_to(max(threshold, lowest))
    return cuts, figures


def _labels(item: Item, margins: Margins) -> dict[str, float]:
    """Label an item's reasons with 1 and 0. A fault that names none of them is put down to the likeliest."""
    if item.gold == "acceptable":
        return dict.fromkeys(margins, 0)
    stated = {reason: float(label == "unacceptable") for reason, label in own_labels(item).items() if reason in margins}
    return stated if any(stated.values()) else stated | {max(margins, key=margins.__getitem__): 1}


def _fit_scale(examples: _ByReason) -> _Scale:
    rows, reasons = np.nonzero(~np.isnan(examples.reason_labels))
    features = np.column_stack([examples.features[rows, reasons], np.eye(examples.features.shape[1])[reasons]])
    model = LogisticRegression(max_iter=1000)
    model.fit(features, examples.reason_labels[rows, reasons], examples.importance()[rows])
    scale = _Scale(float(model.coef_[0, 0]), model.coef_[0, 1:] + model.intercept_[0], np.zeros(0))
    return scale._replace(fair_log_odds=scale.log_odds(examples.features))


_VALIDATION = Validation(_fit_scale, repeats=5)
