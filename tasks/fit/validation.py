"""A fit's figures, each from items that its weights, its threshold and its band did not see."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsay.tasks.fit.regression import INNER_FOLDS, Examples, Flags, Floats, Learner
from fairsay.tasks.fit.thresholds import Cut, Target
from fairsay.tasks.report.statistics import share_interval

Figure = dict[str, Any]  # `figure`, which names it, and a share with its interval.

CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)


@dataclass(frozen=True)
class Validation:
    """One way to fit, and the folds that it is tested on. Repeats keep a figure from being the luck of one split."""

    learner: Learner
    folds: int
    repeats: int

    def figures(self, examples: Examples, target: Target) -> list[Figure]:
        """Cross-validate the accuracy, the rates of error and the band for review."""
        margins = np.zeros((self.repeats, len(examples)))
        reviewed = np.zeros_like(margins, dtype=bool)
        for repeat in range(self.repeats):
            for seen, unseen in examples.folds(self.folds, repeat):
                margins[repeat, unseen], band = self._margins(examples[seen], examples[unseen], target)
                reviewed[repeat, unseen] = np.abs(margins[repeat, unseen]) < band
        labels, flagged, everything = examples.labels, margins > 0, np.ones_like(reviewed)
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
        figures = [_figure(name, hits, among, examples) for name, (hits, among) in shares.items()]
        caught, involved = (flagged & labels).mean(axis=0), flagged.mean(axis=0) + labels
        return [*figures, {"figure": "f1", **share_interval(2 * caught, involved, examples.clusters)._asdict()}]

    def learning_curve(self, examples: Examples, target: Target) -> Iterator[Figure]:
        """Yield the accuracy with an eighth, a quarter and a half of each fold's labels, on the same test folds."""
        clusters = np.unique(examples.clusters, return_inverse=True)[1]
        lots = np.random.default_rng(0).random(len(examples))[clusters]
        for share in CURVE_SHARES:
            folds = [(seen[lots[seen] < share], unseen) for seen, unseen in examples.folds(self.folds)]
            if min(examples[seen].fewest_of_a_label for seen, _ in folds) < 2 * INNER_FOLDS:
                continue
            right = np.zeros((1, len(examples)), dtype=bool)
            for seen, unseen in folds:
                right[0, unseen] = self._is_right(examples[seen], examples[unseen], target)
            size = round(np.mean([len(seen) for seen, _ in folds]))
            yield _figure(f"accuracy with {size:,} labels", right, np.ones_like(right), examples)

    def left_out(self, examples: Examples, target: Target) -> Iterator[Figure]:
        """Yield the accuracy on each corpus of a fit on the others, which is a guide to text of a new kind."""
        for corpus in dict.fromkeys(examples.corpora):
            others, tested = examples[examples.corpora != corpus], examples[examples.corpora == corpus]
            if others.fewest_of_a_label >= self.folds:
                right = self._is_right(others, tested, target)[None]
                yield _figure(f"accuracy on {corpus}, left out", right, np.ones_like(right), tested)

    def _is_right(self, seen: Examples, unseen: Examples, target: Target) -> Flags:
        return np.asarray((self._margins(seen, unseen, target)[0] > 0) == unseen.labels)

    def _margins(self, seen: Examples, unseen: Examples, target: Target) -> tuple[Floats, float]:
        """Fit on some examples, and return the others' margins over the threshold, with the band's half-width."""
        regression = self.learner(seen)
        cut = Cut.choose(regression.fair_log_odds, seen.labels, target)
        return cut.margins(regression.log_odds(unseen.features)), cut.band


def _figure(name: str, hits: Flags, among: Flags, examples: Examples) -> Figure:
    """`hits` and `among` have a row a repeat."""
    interval = share_interval((hits & among).mean(axis=0), among.mean(axis=0), examples.clusters)
    return {"figure": name, **interval._asdict()}
