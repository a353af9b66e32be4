"""Logistic regressions: one over a panel's few signals, and one over a model's many features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

INNER_FOLDS = 3
STRENGTHS = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)  # scikit-learn's C: the smaller, the stronger the penalty.
# By the number of labels, what the harmless examples weigh against them all. Many labels teach a bias more firmly.
HARMLESS_WEIGHTS = ((0, 5000), (1 / 3, 1.5))


@dataclass(frozen=True)
class Examples:
    """Labelled items, a row each. Items of one cluster never lie in two folds."""

    features: Floats
    labels: Flags  # True is unacceptable.
    clusters: NDArray[Any]
    corpora: NDArray[Any]
    is_built_in: Flags

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices | Flags) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @property
    def fewest_of_a_label(self) -> int:
        """The number of clusters that the rarer label has."""
        return min(len(set(self.clusters[self.labels])), len(set(self.clusters[~self.labels])))

    def importance(self) -> Floats:
        """Weigh the items. A user's row always weighs as one item.

        With several corpora, the built-in ones share their weight so that every corpus, and both labels within it, have
        the same total. Otherwise a head learns to tell a corpus by its style, and to answer with its base rate.
        """
        weights = np.ones(len(self))
        if self.is_built_in.any() and len(set(self.corpora)) > 1:
            cells = (2 * np.unique(self.corpora, return_inverse=True)[1] + self.labels)[self.is_built_in]
            shares = 1 / np.bincount(cells)[cells]
            weights[self.is_built_in] = shares / shares.mean()
        return weights

    def folds(self, count: int, seed: int = 0) -> Iterator[tuple[Indices, Indices]]:
        """Yield the rows to fit on and the rows to test on, with the labels in proportion."""
        grouped = len(set(self.clusters)) < len(self)
        splitter = (StratifiedGroupKFold if grouped else StratifiedKFold)(count, shuffle=True, random_state=seed)
        yield from splitter.split(self.labels, self.labels, self.clusters if grouped else None)


class Scorer(Protocol):
    """What a learner makes of examples."""

    @property
    def fair_log_odds(self) -> Floats:
        """Log-odds for its own examples that are fair to choose a threshold on."""

    def log_odds(self, features: Floats) -> Floats:
        """Return the log-odds of `unacceptable` for each row."""


class Regression(NamedTuple):
    """A scorer that weighs each feature."""

    weights: Floats
    intercept: float
    fair_log_odds: Floats

    def log_odds(self, features: Floats) -> Floats:
        """Return the log-odds of `unacceptable` for each row."""
        return features @ self.weights + self.intercept


def fit_signals(examples: Examples) -> Regression:
    """Fit a few signals on a like scale. So few cannot overfit much, and the fit's own log-odds serve."""
    model = LogisticRegression(max_iter=1000).fit(examples.features, examples.labels, examples.importance())
    return Regression(model.coef_[0], float(model.intercept_[0]), model.decision_function(examples.features))


def fit_features(examples: Examples, harmless: Sequence[Floats] = ()) -> Regression:
    """Fit many features, standardised, with the penalty that gives the least log loss on held-out examples.

    `harmless` are further acceptable examples. They shape the weights, and the others alone set the intercept.
    """
    scaler, count = StandardScaler().fit(examples.features), len(examples)
    features = scaler.transform(np.vstack([examples.features, *harmless])).astype(np.float32)
    labels, further = np.pad(examples.labels, (0, len(harmless))), np.arange(count, len(features))
    weight = np.interp(count, *HARMLESS_WEIGHTS) * count / max(1, len(harmless))
    importance = np.pad(examples.importance(), (0, len(harmless)), constant_values=weight)

    def fit(model: LogisticRegression, rows: Indices) -> LogisticRegression:
        both = np.concatenate([rows, further])
        model.fit(features[both], labels[both], importance[both])
        if len(harmless):
            found = model.decision_function(features[rows])
            model.intercept_ += brentq(lambda by: importance[rows] @ (expit(found + by) - labels[rows]), -99, 99)
        return model

    held_out = np.zeros((len(STRENGTHS), count))
    for seen, unseen in examples.folds(INNER_FOLDS):
        model = LogisticRegression(max_iter=1000, warm_start=True)
        for index, strength in enumerate(STRENGTHS):
            held_out[index, unseen] = fit(model.set_params(C=strength), seen).decision_function(features[unseen])
    best = int((np.logaddexp(0, np.where(examples.labels, -held_out, held_out)) @ importance[:count]).argmin())
    model = fit(LogisticRegression(C=STRENGTHS[best], max_iter=1000), np.arange(count))
    weights = model.coef_[0] / scaler.scale_
    return Regression(weights, float(model.intercept_[0] - weights @ scaler.mean_), held_out[best])
