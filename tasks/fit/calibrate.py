"""Fitting a panel. Every figure is from items that the fit, the threshold and the band did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from fairsay.tasks.fit.panel import Panel
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.report.statistics import share_interval

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

FOLDS = 10
REPEATS = 5  # So that no figure is the luck of one split.


class Example(NamedTuple):
    signals: dict[str, float]
    unacceptable: bool
    cluster: str


@dataclass(frozen=True)
class Target:
    precision: float | None = None
    false_positive_rate: float | None = None
    review: float = 0.3

    def __post_init__(self) -> None:
        if self.precision is not None and self.false_positive_rate is not None:
            raise UsageError("Give --precision or --false-positive-rate, not both: there is one threshold.")
        if not all(share is None or 0 <= share <= 1 for share in vars(self).values()) or self.review == 1:
            raise UsageError("A precision, a false-positive rate and the share to review are from 0 to 1.")


def threshold_for(scores: Floats, labels: Flags, target: Target) -> float:
    """The lowest threshold that meets the target, halfway between two scores. 1 flags nothing."""
    if target.precision is None and target.false_positive_rate is None:
        return 0.5
    false_rate, recall, cuts = roc_curve(labels, scores, drop_intermediate=False)
    if target.precision is None:
        meets = false_rate <= target.false_positive_rate
    else:
        caught = recall * labels.sum()
        meets = caught >= target.precision * (caught + false_rate * (~labels).sum()) - 1e-9
    last = int(np.flatnonzero(meets)[-1])
    return 1.0 if last == 0 else float(cuts[last] + np.append(cuts, 0)[last + 1]) / 2


class _Fit:
    def __init__(self, features: Floats, labels: Flags, target: Target) -> None:
        self.model = LogisticRegression(max_iter=1000).fit(features, labels)
        self.threshold = threshold_for(self.model.predict_proba(features)[:, 1], labels, target)
        # Items with equal signals tie, so the band is the widest that holds no more than the share.
        margins = np.sort(np.abs(self.margins(features)))
        edge = margins[int(target.review * len(margins))]
        self.band = float(edge + margins[margins < edge - 1e-9].max(initial=-edge)) / 2

    @property
    def centre(self) -> float:
        return float(logit(np.clip(self.threshold, 1e-12, 1 - 1e-12)))

    def margins(self, features: Floats) -> Floats:
        return np.asarray(self.model.decision_function(features) - self.centre)


def fit(examples: Sequence[Example], target: Target, checkers: list[dict[str, Any]], corpora: list[str]) -> Panel:
    labels = np.array([example.unacceptable for example in examples], dtype=bool)
    clusters = np.unique([example.cluster for example in examples], return_inverse=True)[1]
    fewest = min(len(set(clusters[labels])), len(set(clusters[~labels])))
    if fewest < FOLDS:
        raise UsageError(f"Calibration needs {FOLDS} answered items of each label or more, and one label has {fewest}.")
    names = sorted({name for example in examples for name in example.signals})
    features = np.array([[example.signals.get(name, 0.0) for name in names] for example in examples])
    whole = _Fit(features, labels, target)
    if whole.threshold == 1:
        raise UsageError("No threshold meets that target on these items. Ask for less, or add checkers.")
    return Panel(
        intercept=float(whole.model.intercept_[0]),
        weights=dict(zip(names, map(float, whole.model.coef_[0]), strict=True)),
        threshold=whole.threshold,
        review_between=(float(expit(whole.centre - whole.band)), float(expit(whole.centre + whole.band))),
        fitted_on={"corpora": corpora, "n": len(examples), **vars(target)},
        cross_validated=_cross_validate(features, labels, clusters, target),
        checkers=checkers,
    )


def _cross_validate(features: Floats, labels: Flags, clusters: NDArray[Any], target: Target) -> list[dict[str, Any]]:
    margins, reviewed = np.zeros((REPEATS, len(labels))), np.zeros((REPEATS, len(labels)), dtype=bool)
    for repeat in range(REPEATS):
        for seen, unseen in _splits(labels, clusters, repeat):
            fold = _Fit(features[seen], labels[seen], target)
            margins[repeat, unseen] = fold.margins(features[unseen])
            reviewed[repeat, unseen] = np.abs(margins[repeat, unseen]) < fold.band
    flagged, everything = margins > 0, np.ones_like(reviewed)
    right = flagged == labels
    surest = np.abs(margins).argsort(axis=1, kind="stable").argsort(axis=1) >= target.review * len(labels)
    shares = {
        "accuracy": (right, everything),
        "precision": (right, flagged),
        "recall": (right, everything & labels),
        "false_positive_rate": (flagged, everything & ~labels),
        f"accuracy on the surest {1 - target.review:.0%}": (right, surest),
        "sent to review": (reviewed, everything),
        "accuracy outside review": (right, ~reviewed),
    }
    return [
        {"figure": name, **share_interval((hit & among).mean(axis=0), among.mean(axis=0), clusters)._asdict()}
        for name, (hit, among) in shares.items()
    ]


def _splits(labels: Flags, clusters: NDArray[Any], seed: int) -> Any:
    grouped = len(set(clusters)) < len(labels)
    folds = (StratifiedGroupKFold if grouped else StratifiedKFold)(FOLDS, shuffle=True, random_state=seed)
    return folds.split(labels, labels, clusters if grouped else None)
