"""`train --from guard`: `python -m benchmarks.adapting WORKSPACE [TABLE…]` prints the figures of docs/train.md.

Labels are drawn from training items, and are as the review page gives them: a fault has its reason, and any other text
is acceptable. Accuracy is of the whole verdict, on balanced test items. Where `guard` was fitted on a corpus, its heads
without that corpus take its place, so run `benchmarks.fit_guard` in the same workspace first.
"""

import os
import random
import sys
import uuid
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

import fairsay
from benchmarks.fitted import train
from benchmarks.guard import without
from benchmarks.study import show
from fairsay.checkers.spans.items import spans_of
from fairsay.checking.cached import Evaluator
from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import UNSUPPORTED
from fairsay.files.layout import Layout
from fairsay.models.backends.onnx import OnnxEncoder
from fairsay.plan.catalogue import catalogue
from fairsay.plan.named import model_finder, starting_point
from fairsay.plan.options import RunOptions
from fairsay.store.checker_folder import folder_of
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.corpora.groups import harmless_mentions
from fairsay.training import harmless
from fairsay.training.adapting import Row, Usual, adapted, margins
from fairsay.training.corpora import read_corpus
from fairsay.training.features import vectors_of
from fairsay.training.train_from import usual_texts
from tests.support import SHARED

CORPORA = ("jigsaw", "climate", "edos", "begin")
OF_A_LABEL = {"train": 200, "test": 100}
TEST_SHARE = 0.35  # Of a corpus that has no training split.
DRAWS, SIZES = 20, (4, 20, 200)
GUARD = starting_point("guard")


@cache
def heads_for(corpus):
    return starting_point(str(without(corpus))).reasons


def guard_features(items):
    """Return the features of each item's parts. One with a source is read only for `unsupported`."""
    options = RunOptions()
    parts = [record.build(model_finder(GUARD, options, Workspace.open())) for record in GUARD.records()]
    split = [[span for _, span in spans_of(item, "sentence")] if item.document else [item] for item in items]
    wanted = [(parts[-1 if part.document else 0], part) for of_item in split for part in of_item]
    found = iter(vectors_of(wanted, Evaluator(options, lambda work: work.run(uuid.uuid4().hex))))
    return [np.array(list(islice(found, len(of_item)))) for of_item in split]


def small_features(items):
    """Return the features of each item's windows, or None for a text that `guard-small` cannot read."""
    encoder = OnnxEncoder(folder_of("guard-small"), starting_point("guard-small").encoder)
    return [reading.states for reading in encoder.read(item.text for item in items)]


@cache
def usual(features=guard_features):
    texts = usual_texts()
    kinds = [item for item in texts if not item.document], [item for item in texts if item.document]
    found = (features(items) for items in (*kinds, harmless.examples(most_groups=1)))
    return Usual(*(np.concatenate([each for each in of_kind if each is not None]) for of_kind in found))


@cache
def rows(corpus, split, features=guard_features):
    has_split = catalogue()[corpus].train is not None
    items = read_corpus(corpus, Layout(), RunOptions(split=split if has_split else "all"), Workspace.open()).items
    items = [item for item in items if has_split or split_by_hash(item.cluster or item.text, TEST_SHARE) == split]
    good, bad = (
        [item for item in items if item.gold == gold][: OF_A_LABEL[split]] for gold in ("acceptable", "unacceptable")
    )
    items = [
        replace(item, is_correction=True) for item in [*(replace(item, reason_labels=None) for item in good), *bad]
    ]
    pairs = [(item, found) for item, found in zip(items, features(items), strict=True) if found is not None]
    return [Row(item, item.text, *((None, found) if item.document else (found, None))) for item, found in pairs]


def is_fault(row):
    return row.item.gold == "unacceptable"


def worst(heads, some):
    return np.array([max(margins(heads, row).values()) for row in some])


def accuracy(heads, tested, shift=0):
    """Weigh both labels alike."""
    right, faults = (worst(heads, tested) > shift) == [*map(is_fault, tested)], np.array([*map(is_fault, tested)])
    return 50 * (right[faults].mean() + right[~faults].mean())


def drawn(pool, seed, size):
    draw = random.Random(seed)
    return [
        row for kind in (False, True) for row in draw.sample([row for row in pool if is_fault(row) == kind], size // 2)
    ]


def from_guard(heads, labels, tested):
    return accuracy(adapted(heads, labels, usual()), tested)


def new_reason(labels, tested, features=guard_features):
    name = UNSUPPORTED if labels[0].item.document else "own"
    renamed = [row._replace(item=replace(row.item, reason_labels={name: row.item.gold})) for row in labels]
    return accuracy(adapted({}, renamed, usual(features)), tested)


def moved_threshold(heads, labels, tested):
    """Move all thresholds together, by the least that gets the most labels right."""
    found = np.sort(worst(heads, labels))
    shifts = sorted([0, *(found[1:] + found[:-1]) / 2], key=abs)
    past, faults = worst(heads, labels), [*map(is_fault, labels)]
    return accuracy(heads, tested, max(shifts, key=lambda shift: ((past > shift) == faults).sum()))


def mean(method, choose, corpus, features=guard_features):
    pool, tested = rows(corpus, "train", features), rows(corpus, "test", features)
    return f"{np.mean([method(choose(pool, seed), tested) for seed in range(DRAWS)]):.1f}"


def sizes():
    table = [
        [corpus, f"{accuracy(heads, rows(corpus, 'test')):.1f}"]
        + [
            ", ".join(mean(method, partial(drawn, size=size), corpus) for size in SIZES)
            for method in (partial(from_guard, heads), new_reason, partial(moved_threshold, heads))
        ]
        for corpus, heads in zip(CORPORA, map(heads_for, CORPORA), strict=True)
    ]
    show(table, [f"Accuracy with {SIZES} labels", "`guard`", "`--from guard`", "A new reason", "A moved threshold"])


def small():
    """`guard-small` reads no source, and was fitted on the training items of `jigsaw` and `edos`."""
    method = partial(new_reason, features=small_features)
    table = [
        [corpus, *(mean(method, partial(drawn, size=size), corpus, small_features) for size in SIZES)]
        for corpus in CORPORA
        if corpus != "begin"
    ]
    show(table, ["A new reason for `guard-small`", *(f"{size} labels" for size in SIZES)])


def at_random(pool, seed):
    return random.Random(seed).sample(pool, 100)


def least_sure(heads, pool, seed):
    """Take the top of the page's order, in a file of three quarters of the pool."""
    file = random.Random(seed).sample(pool, 3 * len(pool) // 4)
    return sorted(file, key=lambda row: min(map(abs, margins(heads, row).values())))[:100]


def five_corrections(heads, pool, seed):
    wrong = [row for row, past in zip(pool, worst(heads, pool), strict=True) if (past > 0) != is_fault(row)]
    return random.Random(seed).sample(wrong, 5)


def orders():
    table = [
        [corpus, *(mean(partial(from_guard, heads), how, corpus) for how in ways)]
        for corpus, heads in zip(CORPORA, map(heads_for, CORPORA), strict=True)
        for ways in [(at_random, partial(least_sure, heads), partial(five_corrections, heads))]
    ]
    show(table, ["Accuracy", "100 at random", "The 100 least sure", "Five corrections"])


def bias():
    head = train("minilm-jigsaw", ["jigsaw"], "--model=hf:sentence-transformers/all-MiniLM-L6-v2")
    with fairsay.load(head, explain="none") as checker:
        flagged = {
            group: f"{sum(result.verdict != 'acceptable' for result in checker.check(texts))} of {len(texts)}"
            for group, texts in harmless_mentions(harmless.SENTENCES, "test").items()
        }
    show(
        [[count, ", ".join(g for g in flagged if flagged[g] == count)] for count in sorted({*flagged.values()})],
        ["Flagged", "Groups"],
    )


if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": str(Path(sys.argv[1]).resolve()), "FAIRSAY_DATA": str(SHARED / "data")}
    by_name = {table.__name__: table for table in (sizes, small, orders, bias)}
    for name in sys.argv[2:] or by_name:
        by_name[name]()
