"""Intervals for a fit's figures. They stay wide where few items are all right, as those of a bootstrap would not."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from fairsay.training.regression import Flags, Floats

Z = 1.959963984540054  # For 95%.

Share = dict[str, float | None]  # `share`, `share_low` and `share_high`.


def share(hits: ArrayLike, trials: ArrayLike, clusters: ArrayLike) -> Share:
    """Compute sum(hits) / sum(trials) with Wilson's interval, for as many independent trials as the clusters are worth.

    The view `scores` does the same, with the macros `wilson` and `effective_n`.
    """
    index = np.unique(np.asarray(clusters), return_inverse=True)[1]
    by_cluster, tried = np.bincount(index, np.asarray(hits, float)), np.bincount(index, np.asarray(trials, float))
    if not tried.sum():
        return dict.fromkeys(["share", "share_low", "share_high"])
    value = by_cluster.sum() / tried.sum()
    variance = ((by_cluster - value * tried) ** 2).sum() / tried.sum() ** 2
    worth = value * (1 - value) / variance if variance > 1e-12 else int(np.count_nonzero(tried))
    return _wilson(value, min(worth, tried.sum()))


def auc(scores: Floats, labels: Flags) -> Share:
    """Compute the area under the ROC curve, with an interval from DeLong's variance."""
    ranks = rankdata(scores)
    beaten = (ranks[labels] - rankdata(scores[labels])) / (~labels).sum()
    beating = (ranks[~labels] - rankdata(scores[~labels])) / labels.sum()
    value, variance = beaten.mean(), beaten.var() / len(beaten) + beating.var() / len(beating)
    return _wilson(value, value * (1 - value) / variance if variance > 1e-12 else min(len(beaten), len(beating)))


def _wilson(value: float, trials: float) -> Share:
    centre, spread = value + Z**2 / (2 * trials), Z * np.sqrt(value * (1 - value) / trials + Z**2 / (4 * trials**2))
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (1 + Z**2 / trials), 0, 1).tolist()
    return {"share": float(value), "share_low": low, "share_high": high}
