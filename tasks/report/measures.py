"""The figures by which two checkers are compared, each with a paired interval and a test of the difference.

Silence never helps a checker: a missing verdict is the wrong verdict, and a missing score is the worst score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from fairsay.core.errors import UsageError, unknown
from fairsay.tasks.report.standings import ALPHA
from fairsay.tasks.report.statistics import (
    Totals,
    cluster_numbers,
    cluster_weights,
    percentile_interval,
    share_interval,
)

SCORE_RESAMPLES = 2_000  # Fewer than for counts, as each one passes over every item.

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

_TITLES = {"accuracy": "accuracy", "f1": "F1", "macro-f1": "macro-F1", "auc": "AUC", "recall": "recall"}
_OF_COUNTS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "f1": lambda tp, fn, fp, tn: 2 * tp / (2 * tp + fp + fn),
    "macro-f1": lambda tp, fn, fp, tn: tp / (2 * tp + fp + fn) + tn / (2 * tn + fp + fn),
    "recall": lambda tp, fn, fp, tn: tp / (tp + fn),
}


class Answers(NamedTuple):
    """One checker's answers to the items."""

    is_right: Flags
    scores: Numbers  # NaN where it gave none.


class Difference(NamedTuple):
    """A figure of two checkers, the 95% interval of the first's less the second's, and whether that is beyond noise."""

    first: float
    second: float
    difference: float
    low: float
    high: float
    p: float
    differs: bool


@dataclass(frozen=True)
class Metric:
    """A figure of a checker. Recall with a `false_positive_rate` is at the lowest threshold that keeps to that rate."""

    name: str = "accuracy"
    false_positive_rate: float | None = None

    def __post_init__(self) -> None:
        if self.name not in _TITLES:
            raise unknown("metric", self.name, _TITLES)
        rate = self.false_positive_rate
        if rate is not None and self.name != "recall":
            raise UsageError(f"--false-positive-rate is for recall, and not for {self.name}. Give --metric recall.")
        if rate is not None and not 0 <= rate < 1:
            raise UsageError(f"--false-positive-rate is {rate:g}. Give a share from 0 to below 1, such as 0.05.")

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        rate = self.false_positive_rate
        return _TITLES[self.name] + ("" if rate is None else f" at a false-positive rate of {100 * rate:g}%")

    @property
    def needs_scores(self) -> bool:
        """Whether it is of the scores, and not of the verdicts."""
        return self.name == "auc" or self.false_positive_rate is not None

    @property
    def needed_labels(self) -> set[str]:
        """The gold labels without which it means nothing."""
        if self.needs_scores or self.name == "macro-f1":
            return {"acceptable", "unacceptable"}
        return set() if self.name == "accuracy" else {"unacceptable"}

    def difference(self, is_unacceptable: Flags, clusters: Sequence[str], a: Answers, b: Answers) -> Difference:
        """Measure two checkers on the same items, and test the difference."""
        if self.name == "accuracy":
            return _of_accuracy(clusters, a, b)
        with np.errstate(invalid="ignore"):  # In a resample that lacks a label, the figure is NaN.
            if self.needs_scores:
                return _of_scores(self.false_positive_rate, is_unacceptable, clusters, a, b)
            return _of_counts(_OF_COUNTS[self.name], is_unacceptable, clusters, a, b)


def _of_accuracy(clusters: Sequence[str], a: Answers, b: Answers) -> Difference:
    """McNemar's exact test takes items to be independent. Where they are not, the interval must agree with it."""
    gains = a.is_right.astype(int) - b.is_right
    only_a, only_b = int((gains > 0).sum()), int((gains < 0).sum())
    p = min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))
    difference, low, high = (end or 0.0 for end in share_interval(gains, np.ones(len(gains)), clusters))
    differs = p < ALPHA and (len(set(clusters)) == len(clusters) or low * high > 0)
    return Difference(float(a.is_right.mean()), float(b.is_right.mean()), difference, low, high, p, differs)


def _of_counts(figure: Callable[..., Any], gold: Flags, clusters: Sequence[str], a: Answers, b: Answers) -> Difference:
    """The test is a permutation test, in which the checkers swap their verdicts on a random half of the clusters."""
    totals = Totals.of(np.column_stack([*_confusion(gold, a.is_right), *_confusion(gold, b.is_right)]), clusters)

    def gap(counts: Numbers) -> Any:
        return figure(*counts.T[:4]) - figure(*counts.T[4:])

    overall, halves = totals.overall, totals.halved()
    by_chance = gap(overall - halves + np.roll(halves, 4, axis=1))
    p = (1 + np.sum(abs(by_chance) >= abs(gap(overall)) - 1e-12)) / (1 + len(by_chance))
    return _tested(figure(*overall[:4]), figure(*overall[4:]), gap(totals.resampled()), p)


def _confusion(gold: Flags, is_right: Flags) -> list[Flags]:
    """Mark the true positives, the false negatives, the false positives and the true negatives."""
    return [gold & is_right, gold & ~is_right, ~gold & ~is_right, ~gold & is_right]


def _of_scores(rate: float | None, gold: Flags, clusters: Sequence[str], a: Answers, b: Answers) -> Difference:
    """The test is by the same resamples as the interval, as two checkers' scores have no common scale to swap on."""
    numbers = cluster_numbers(clusters)
    count = int(numbers.max()) + 1
    first, second = (_ranking_figure(rate, gold, numbers, side.scores) for side in (a, b))
    gaps = np.array([first(weights) - second(weights) for weights in cluster_weights(count, SCORE_RESAMPLES)])
    above, below = np.sum(gaps >= 0), np.sum(gaps <= 0)
    p = 2 * (1 + min(above, below)) / (1 + np.sum(~np.isnan(gaps)))
    # Resamples of a handful of clusters can all agree by chance, so p is no lower than a sign test of them can give.
    fewest = min(len(np.unique(numbers[label])) for label in (gold, ~gold))
    everything = np.ones(count, dtype=np.intp)
    return _tested(first(everything), second(everything), gaps, min(1, max(p, 2.0 ** (1 - fewest))))


def _ranking_figure(
    rate: float | None, gold: Flags, clusters: NDArray[np.intp], scores: Numbers
) -> Callable[[NDArray[np.intp]], float]:
    """Return a function from the clusters' weights to the AUC or, with a false-positive rate, to the recall.

    The scores are sorted once, here, so that a resample needs no sort.
    """
    scores = np.where(np.isnan(scores), np.where(gold, -np.inf, np.inf), scores)
    order = np.argsort(scores)
    positives, negatives = order[gold[order]], order[~gold[order]]
    below = np.searchsorted(scores[negatives], scores[positives], "left")
    not_above = np.searchsorted(scores[negatives], scores[positives], "right")
    of_positives, of_negatives = clusters[positives], clusters[negatives]

    def figure(weights: NDArray[np.intp]) -> float:
        passed = np.concatenate([[0], weights[of_negatives].cumsum()])  # The weight of the lowest k negatives.
        total, own = passed[-1], weights[of_positives]
        if rate is None:
            return float(own @ (passed[below] + passed[not_above]) / (2 * total * own.sum()))
        # A positive is caught if the negatives that score at least as high are within the rate.
        caught = total - passed[below] <= rate * total + 1e-9
        return float(own @ caught / own.sum()) if total else np.nan

    return figure


def _tested(first: float, second: float, resampled: Numbers, p: float) -> Difference:
    low, high = percentile_interval(resampled)
    differs = bool(p < ALPHA) and (low > 0 if first > second else high < 0)
    return Difference(float(first), float(second), float(first - second), low, high, float(p), differs)
