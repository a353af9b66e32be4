"""Intervals by resampling whole clusters."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 10_000


class Interval(NamedTuple):
    """A share and its 95% interval. All are None where there was no trial."""

    share: float | None
    share_low: float | None
    share_high: float | None


def share_interval(hits: ArrayLike, trials: ArrayLike, clusters: ArrayLike) -> Interval:
    """Compute sum(hits) / sum(trials), with the 95% percentile interval of a seeded cluster bootstrap."""
    cluster_index = np.unique(np.asarray(clusters), return_inverse=True)[1]
    cluster_hits = np.bincount(cluster_index, np.asarray(hits, dtype=float))
    cluster_trials = np.bincount(cluster_index, np.asarray(trials, dtype=float))
    totals: Any = np.column_stack([cluster_hits, cluster_trials])
    if not totals[:, 1].sum():
        return Interval(None, None, None)
    # Clusters with the same totals are interchangeable, so a resample only has to say how many of each it drew.
    kinds, counts = np.unique(totals, axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(totals), counts / len(totals), RESAMPLES) @ kinds
    drawn = drawn[drawn[:, 1] > 0]
    low, high = np.percentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5])
    return Interval(float(totals[:, 0].sum() / totals[:, 1].sum()), float(low), float(high))
