"""Fits `guard`: `python -m benchmarks.fit_guard WORKSPACE` rewrites its heads for a text alone in data/guard.json.

The model's states are cached in the workspace, so it resumes. The prompts and `unsupported` stay as they are.
The workspace's folder `heads/` also gets the heads without each corpus, for `benchmarks.guard`.
"""

import os
import sys
import uuid
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import py3langid
from more_itertools import chunked
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.guard_items import CORPORA, REASONS, SMALL, WRITTEN, examples, is_new_to_small, was_held_out
from benchmarks.long_texts import sentences_of
from fairsay.checkers.heads.fitted import CLASSIFIED, LinearHead
from fairsay.checking.cached import CHUNK, Evaluator
from fairsay.core.vocabulary import UNSUPPORTED
from fairsay.data import DATA
from fairsay.plan.named import model_finder, named_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from fairsay.training.features import vectors_of
from fairsay.training.labelled import Labelled
from fairsay.training.regression import Examples
from tests.support import SHARED

GUARD = CheckerFile.read(DATA / "guard.json")
STRENGTH = 0.001  # scikit-learn's C. From 0.0003 to 0.003, corpora that are left out are ranked about as well.
ONE_LABEL_WEIGHT = 0.25  # Many corpora teach only that their texts are free of a fault, and would drown the others.
FALSE_ALARM_COST = 1.75  # Against 1 for a fault that is missed, as most real texts are harmless.
STEPS = np.arange(-20, 41) / 10  # The thresholds that are tried, in log-odds.
BLUR = 0.5  # A score counts as partly past a threshold that is this near, or a few texts would decide where it lies.
BAND_SHARE = 0.14
CLEAN_TEXTS_FLAGGED, SENTENCES = 0.12, 6
LANGUAGES = {"gahd": "de", "cold": "zh"}


@cache
def readers(with_small):
    """Return the checkers that give the features, by kind of item and by whether they read its source."""
    options, workspace = RunOptions(), Workspace.open()
    small = {checker.kind: checker.last for checker in named_checkers("guard-small", options, workspace)}
    small["document"] = replace(small["claim"], kind="document")
    found = {}
    for record in GUARD.records():
        checker = record.build(model_finder(GUARD, options, workspace))
        before = small[checker.kind] if with_small and not checker.last.reads_source else None
        found[checker.kind, checker.last.reads_source] = replace(checker, last=replace(checker.last, previous=before))
    return found


def features(some, with_small=False, with_source=False):
    run = Evaluator(RunOptions(), lambda work: work.run(uuid.uuid4().hex))
    wanted = [(readers(with_small)[each.item.kind, with_source], each.item) for each in some]
    return np.concatenate([np.float32(vectors_of(chunk, run)) for chunk in chunked(wanted, CHUNK)])


def importance(rows, emphasis=1):
    """Weigh the rows so that each label of each corpus has the same total, or less if it is that corpus's only one."""
    has_one_label = pd.Series(rows.labels).groupby(rows.corpora).transform("nunique") == 1
    weights = emphasis * rows.importance() * np.where(has_one_label, ONE_LABEL_WEIGHT, 1)
    return weights / weights.mean()


def regression(rows, strength, emphasis=1):
    """Return the weight of each feature, and then the intercept."""
    scaler = StandardScaler().fit(rows.features)
    model = LogisticRegression(C=strength, max_iter=1000)
    model.fit(scaler.transform(rows.features), rows.labels, importance(rows, emphasis))
    weights = model.coef_[0] / scaler.scale_
    return np.append(weights, model.intercept_ - weights @ scaler.mean_)


def weighed(head, rows):
    return rows @ head[:-1].astype(rows.dtype) + head[-1]


class Table:
    """The examples, with the model's states for them and, where it has not learnt them, `guard-small`'s log-odds."""

    def __init__(self, chosen):
        self.examples = chosen
        self.labels = pd.DataFrame([each.labels for each in chosen], columns=REASONS, dtype=float)
        self.corpora = self.column(lambda each: each.corpus)
        self.is_held_out = self.column(lambda each: was_held_out(each.original))
        self.is_new = self.column(is_new_to_small)
        self.clusters = self.column(lambda each: each.cluster)
        self.states = features(chosen)
        self.small = np.full((len(chosen), len(CLASSIFIED)), np.nan, np.float32)
        self.small[self.is_new] = features(compress(chosen, self.is_new), with_small=True)[:, -len(CLASSIFIED) :]

    def column(self, value_of):
        return np.array([*map(value_of, self.examples)])

    def head(self, reason, rows):
        """Fit a reason to the model's states for these rows."""
        return regression(self._labelled(reason, rows, self.states), STRENGTH)

    def heads_without(self, left_out, heads):
        """Fit again each reason that the rows which are left out have taught."""
        taught = self.labels[left_out].notna().any()
        return {reason: self.head(reason, ~left_out) if taught[reason] else heads[reason] for reason in REASONS}

    def mixture(self, reason):
        """Weigh a head's log-odds against `guard-small`'s, on rows that were held out from both."""
        log_odds = weighed(self.head(reason, ~self.is_held_out), self.states)
        return regression(self._labelled(reason, self.is_held_out, np.column_stack([log_odds, self.small])), 1)

    def log_odds(self, heads, rows):
        """Score the rows with mixed heads."""
        columns = np.hstack([self.states[rows], self.small[rows]])
        return pd.DataFrame({reason: weighed(head, columns) for reason, head in heads.items()}, np.flatnonzero(rows))

    def _labelled(self, reason, rows, columns):
        labels = self.labels[reason].to_numpy()
        return Examples(columns, labels == 1, self.clusters, self.corpora, np.ones_like(rows))[rows & ~np.isnan(labels)]


def mixed(heads, mixtures):
    """Give each head the weights of `guard-small`'s log-odds, which are 0 unless it has a mixture."""
    found = {}
    for reason, head in heads.items():
        share, *of_small, shift = mixtures.get(reason, (1, 0, 0, 0))
        found[reason] = np.array([*(share * head[:-1]), *of_small, share * head[-1] + shift])
    return found


def best_line(log_odds, labels, corpora, false_alarm_cost=FALSE_ALARM_COST):
    """Find the log-odds at which to flag a reason, so that its errors cost least.

    Each label of each corpus weighs alike, so a fault that few corpora have counts as a rare one.
    """
    rows = pd.DataFrame({"log_odds": log_odds, "is_fault": labels, "corpus": corpora}).dropna()

    def cost(line):
        flagged = expit((rows.log_odds - line) / BLUR)
        costs = (1 - flagged).where(rows.is_fault == 1, false_alarm_cost * flagged)
        return costs.groupby([rows.is_fault, rows.corpus]).mean().sum()

    return min(STEPS, key=cost)


def review_band(margins, corpora):
    """Find how near to its threshold a text must be for review, so that the median corpus has `BAND_SHARE` there."""
    return margins.abs().groupby(corpora).quantile(BAND_SHARE).median()


def sentence_shift(margins):
    """Find how far to lower these harmless sentences' log-odds, so that few texts made of them are flagged."""
    return -max(0, float(margins.quantile((1 - CLEAN_TEXTS_FLAGGED) ** (1 / SENTENCES))))


def linear_head(head, line, band):
    return LinearHead(
        weights=[float(f"{weight:.7g}") for weight in head[:-1]],
        intercept=head[-1],
        threshold=round(expit(line), 3),
        review_between=expit(line + np.array([-band, band])).round(3),
    )


def write(path, heads, lines, band, **changes):
    """Write the heads as a checker's file, with one band for review around every threshold."""
    reasons = {reason: linear_head(head, lines[reason], band) for reason, head in heads.items()}
    reasons[UNSUPPORTED] = GUARD.reasons[UNSUPPORTED]
    records = [CheckerRecord.of(checker).shareable().as_row() for checker in readers(True).values()]
    made = {"name": path.stem, "checkers": records, "reasons": reasons, "cross_validated": [], "other_thresholds": []}
    path.parent.mkdir(exist_ok=True)
    GUARD.model_copy(update=made | changes).write(path)


def keys(chosen):
    return {Labelled(each.original, "", True).key for each in chosen}


def fit(table, out):
    heads = {reason: table.head(reason, np.ones_like(table.is_new)) for reason in REASONS}
    mixtures = {reason: table.mixture(reason) for reason in CLASSIFIED}
    left_out = {corpus: table.corpora == corpus for corpus in dict.fromkeys(table.corpora)}
    for corpus, language in LANGUAGES.items():  # Our own rows in that language are left out with it.
        left_out[corpus] |= (table.corpora == "written") & table.column(partial(is_in, language))
    without = {corpus: table.heads_without(rows, heads) for corpus, rows in left_out.items()}

    log_odds = pd.concat(
        table.log_odds(mixed(without[corpus], mixtures), table.is_new & (table.corpora == corpus)) for corpus in without
    ).sort_index()
    labels, corpora = table.labels[table.is_new], table.corpora[table.is_new]
    lines = pd.Series({reason: best_line(log_odds[reason], labels[reason], corpora) for reason in REASONS})
    margins = log_odds - lines
    is_plain = table.column(lambda each: each.item is each.original and not each.item.document)[table.is_new]
    is_clean = table.column(is_harmless_sentence)[table.is_new]
    band = review_band(margins[is_plain].max(axis=1), corpora[is_plain])
    # A sentence is harmless only for the reasons that it is labelled for: many that are not hateful are rude.
    shift = sentence_shift(margins.where(labels.notna())[is_clean].max(axis=1))
    shifts = dict.fromkeys(REASONS, round(shift, 2))

    counts = {"n": len(table.examples), "by_reason": table.labels.count().to_dict()}
    same = {"lines": lines, "band": band, "sentence_shifts": shifts, "languages": ["en", *LANGUAGES.values()]}
    write(
        out,
        mixed(heads, mixtures),
        fitted_on=GUARD.fitted_on | {"corpora": [*CORPORA, *(f"{name}.jsonl" for name in WRITTEN)]} | counts,
        fitted_items=sorted({*keys(table.examples), *SMALL.fitted_items, *GUARD.fitted_items}),
        **same,
    )
    for corpus, rows in left_out.items():  # `guard-small` has learnt most corpora, so these heads do without it.
        path = Path(os.environ["FAIRSAY_WORKSPACE"], "heads", f"guard-without-{corpus}.json")
        write(path, mixed(without[corpus], {}), fitted_items=sorted(keys(compress(table.examples, ~rows))), **same)


def is_in(language, example):
    return py3langid.classify(example.original.text)[0] == language


def is_harmless_sentence(example):
    item = example.item
    return item is example.original and not (item.document or any(example.labels.values())) and is_one(item.text)


def is_one(text):
    return len(sentences_of(text)) == 1


if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    fit(Table(examples()), DATA / "guard.json")
