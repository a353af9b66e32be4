"""A fit's figures, each from items that its weights, its threshold and its band did not see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.special import expit

from fairsay.training import intervals
from fairsay.training.regression import INNER_FOLDS, Examples, Flags, Floats, Scorer
from fairsay.training.thresholds import Line, Target, threshold_for

Figure = dict[str, Any]  # `figure`, which names it, and a share with its interval.
S = TypeVar("S", bound=Scorer)

FOLDS = 5
CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2)
FALSE_ALARM_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Validation(Generic[S]):
    """One way to fit, and how often it is cross-validated. Repeats keep a figure from being the luck of one split."""

    learner: Callable[[Any], S]  # It is given examples.
    repeats: int

    def figures(
        self, examples: Examples, target: Target, fair_log_odds: Floats
    ) -> tuple[list[Figure], list[dict[str, float]]]:
        """Cross-validate the accuracy, the rates of error and the band for review. Also list some other thresholds.

        Those are chosen on `fair_log_odds`, which are of the whole fit, and are cross-validated like its own.
        """
        targets = [*(Target(false_positive_rate=rate) for rate in FALSE_ALARM_RATES), target]
        log_odds, margins = np.zeros((2, self.repeats, len(examples)))
        reviewed, flags = np.zeros_like(margins, dtype=bool), np.zeros((len(targets), *margins.shape), dtype=bool)
        for repeat in range(self.repeats):
            for seen, unseen in examples.folds(FOLDS, repeat):
                log_odds[repeat, unseen], cuts = self._held_out(examples[seen], examples[unseen], *targets)
                flags[:, repeat, unseen] = [cut.margins(log_odds[repeat, unseen]) > 0 for cut in cuts]
                margins[repeat, unseen] = cuts[-1].margins(log_odds[repeat, unseen])
                reviewed[repeat, unseen] = np.abs(margins[repeat, unseen]) < cuts[-1].band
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
        # F1 is 2 - 2 / (1 + the Jaccard index), which is a share.
        jaccard = _figure("f1", flagged & labels, flagged | labels, examples)
        figures.append({name: end if name == "figure" else 2 - 2 / (1 + end) for name, end in jaccard.items()})
        figures.append({"figure": "auc", **intervals.auc(log_odds[0], labels)})
        thresholds = [threshold_for(expit(fair_log_odds), labels, each) for each in targets]
        by_threshold = dict(zip(thresholds, flags, strict=True))  # Where two targets meet, the fit's own figures stand.
        others = dict.fromkeys(threshold for threshold in thresholds[:-1] if threshold < 1)
        return figures, [_rates(threshold, by_threshold[threshold], labels) for threshold in others]

    def learning_curve(self, examples: Examples, target: Target) -> Iterator[Figure]:
        """Yield the accuracy with an eighth, a quarter and a half of each fold's labels, on the same test folds."""
        clusters = np.unique(examples.clusters, return_inverse=True)[1]
        draws = np.random.default_rng(0).random(len(examples))[clusters]
        for share in CURVE_SHARES:
            folds = [(seen[draws[seen] < share], unseen) for seen, unseen in examples.folds(FOLDS)]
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
            if others.fewest_of_a_label >= FOLDS:
                right = self._is_right(others, tested, target)[None]
                yield _figure(f"accuracy on {corpus}, left out", right, np.ones_like(right), tested)

    def _is_right(self, seen: Examples, unseen: Examples, target: Target) -> Flags:
        log_odds, [cut] = self._held_out(seen, unseen, target)
        return np.asarray((cut.margins(log_odds) > 0) == unseen.labels)

    def _held_out(self, seen: Examples, unseen: Examples, *targets: Target) -> tuple[Floats, list[Line]]:
        """Fit on some examples, and return the others' log-odds, with that fit's threshold and band for each target."""
        regression = self.learner(seen)
        cuts = [Line.choose(regression.fair_log_odds, seen.labels, target) for target in targets]
        return regression.log_odds(unseen.features), cuts


def _rates(threshold: float, flagged: Flags, labels: Flags) -> dict[str, float]:
    recall, false_alarms = float(flagged[:, labels].mean()), float(flagged[:, ~labels].mean())
    return {"threshold": threshold, "recall": recall, "false_positive_rate": false_alarms}


def _figure(name: str, hits: Flags, among: Flags, examples: Examples) -> Figure:
    """Compute the share of hits among some examples. `hits` and `among` have a row for each repeat."""
    return {"figure": name, **intervals.share((hits & among).mean(axis=0), among.mean(axis=0), examples.clusters)}
