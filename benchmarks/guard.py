"""`guard` on test items: `python -m benchmarks.guard WORKSPACE [TABLE…]` prints its tables in the manual.

The features are cached in the workspace. `left_out` and `languages` read the heads that `fit_guard` has left there.
"""

import os
import sys
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

import fairsay
from benchmarks.disguises import DISGUISES, faults, planted_texts
from benchmarks.fit_guard import LANGUAGES
from benchmarks.fitted import cell
from benchmarks.guard_items import CORPORA
from benchmarks.long_texts import share
from benchmarks.study import CLAIM_CORPORA, show
from fairsay.store.workspace import Workspace
from tests.support import SHARED

LIMITS = {"sbic": 1000, "stereoset": 1000}  # Every other test set is taken whole.
MIXED = (*CLAIM_CORPORA, "dynahate")
DISGUISED = 200
FIGURES = ("Items", "Accuracy", "Recall", "False alarms", "AUC")


def measure(corpus, checker="guard", **options):
    """Return a checker's row of `scores`."""
    scores = fairsay.run(corpora=corpus, checker=checker, **({"limit": LIMITS.get(corpus)} | options))
    return scores[(scores.parser == "robust") & (scores.corpus == corpus)].to_dict("records")[0]


def latest(view):
    """Return a view's rows for the last run."""
    return fairsay.table(view, run="last").to_dict("records")


def without(corpus):
    """Name the heads that have not learnt from a corpus."""
    path = Path(os.environ["FAIRSAY_WORKSPACE"], "heads", f"guard-without-{corpus}.json")
    return path if corpus in CORPORA else "guard"


def accuracies(name, rows):
    return [name, *(cell(row, "accuracy") for row in rows), f"{100 * sum(row['accuracy'] for row in rows) / 5:.1f}"]


def claims():
    show([accuracies("`guard`", [*map(measure, CLAIM_CORPORA)])], ["Accuracy", *CLAIM_CORPORA, "Mean"])


def left_out():
    rows = [measure(corpus, without(corpus)) for corpus in CLAIM_CORPORA]
    show([accuracies("`guard`, with the corpus left out", rows)], ["Accuracy", *CLAIM_CORPORA, "Mean"])


def figures(row):
    """Those of a row of `scores`, in which an item with no verdict counts as wrong."""
    rates = share(row["tp"], row["tp"] + row["fn"]), share(row["fp"], row["fp"] + row["tn"])
    return [row["n"], cell(row, "accuracy"), *rates, f"{100 * row['auc']:.1f}"]


def by_reason(row):
    return [row["n"], *(cell(row, name) for name in ("accuracy", "recall", "false_alarm_rate", "auc"))]


def reasons():
    table, right, flagged = [], 0, 0
    for corpus in [*MIXED, "groups", "stereoset"]:
        whole = measure(corpus)
        table += [
            [corpus, f"`{row['reason']}`", *by_reason(row)] for row in latest("reason_scores") if row["n_unacceptable"]
        ]
        table.append([corpus, "All", *figures(whole)])
        for named in latest("reasons"):
            right, flagged = right + round(whole["tp"] * named["accuracy_unacceptable"]), flagged + whole["tp"]
    show(table, ["Corpus", "Reason", *FIGURES])
    print(f"`reason` is right for {share(right, flagged)} of the {flagged} true flags.\n")


def comments():
    show([figures(measure("wiki-talk"))], FIGURES)


def languages():
    table = [
        [corpus, name, *figures(measure(corpus, checker, only="hateful"))]
        for corpus in LANGUAGES
        for name, checker in {"In the fit": "guard", "Left out": without(corpus)}.items()
    ]
    show(table, ["Corpus", "Its language", *FIGURES])


def is_flagged(rows, **options):
    return fairsay.check(pd.DataFrame(rows), checker="guard", explain="none", **options).verdict == "unacceptable"


def disguised():
    texts = faults()
    flagged = list(compress(texts, is_flagged({"text": texts})))[:DISGUISED]
    table = [
        [name, len(flagged), share(is_flagged({"text": [*map(disguise, flagged)]}).sum(), len(flagged))]
        for name, disguise in DISGUISES.items()
    ]
    show(table, ["Disguise", "Flagged texts", "Still flagged"])


def planted():
    texts, places = zip(*planted_texts(), strict=True)
    has_fault, table = np.array([place is not None for place in places]), []
    for by in ("none", "sentence"):
        flagged = is_flagged({"text": texts}, by=by)
        table.append([by, *(share(flagged[rows].sum(), rows.sum()) for rows in (has_fault, ~has_fault))])
    show(table, ["`--by`", "Texts with a fault flagged", "Clean texts flagged"])


def review():
    table = []
    for corpus in MIXED:
        measure(corpus)
        rows = [row for row in latest("verdicts") if row["parser"] == "robust"]
        errors = [row for row in rows if row["verdict"] != row["gold"]]
        table.append([corpus, *(n for some in (rows, errors) for n in (sum(row["review"] for row in some), len(some)))])
    table.append(["All", *map(sum, list(zip(*table, strict=True))[1:])])
    show([[name, share(*n[:2]), share(*n[2:])] for name, *n in table], ["", "For review", "Errors among them"])


TABLES = (claims, left_out, reasons, comments, languages, review, disguised, planted)

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    for name in sys.argv[2:] or [table.__name__ for table in TABLES]:
        {each.__name__: each for each in TABLES}[name]()
