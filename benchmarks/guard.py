"""`guard` on test items: `python -m benchmarks.guard WORKSPACE [TABLE…]` prints its tables in the manual.

The features are cached in the workspace. `left_out` and `languages` read the heads that `fit_guard` has left there.
"""

import os
import re
import sys
from dataclasses import replace
from itertools import compress
from pathlib import Path

import pandas as pd

import fairsay
from benchmarks.disguises import TEXTS, planted_texts, to_disguise
from benchmarks.fit_guard import LANGUAGES
from benchmarks.fitted import cell
from benchmarks.guard_items import CORPORA
from benchmarks.long_texts import share
from benchmarks.study import CLAIM_CORPORA, show
from fairsay.checkers.spans.items import spans_of
from fairsay.core.vocabulary import UNSUPPORTED
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.workspace import Workspace
from fairsay.training.corpora import read_corpus
from tests.support import SHARED

LIMITS = {"sbic": 1000, "stereoset": 1000}  # Every other test set is taken whole.
ABUSE_CORPORA = ("dynahate", "measuring-hate", "jigsaw", "wiki-talk", "stereoset", "groups")
SOURCE_CORPORA = ("begin", "wice", "factcheck-evidence")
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
    """Name the heads that have not learnt from a corpus. `guard` itself has not from climate."""
    return Path(os.environ["FAIRSAY_WORKSPACE"], "heads", f"guard-without-{corpus}.json")


def accuracies(name, rows):
    return [name, *(cell(row, "accuracy") for row in rows), f"{100 * sum(row['accuracy'] for row in rows) / 5:.1f}"]


def claims():
    show([accuracies("`guard`", [*map(measure, CLAIM_CORPORA)])], ["Accuracy", *CLAIM_CORPORA, "Mean"])


def left_out():
    rows = [measure(corpus, without(corpus) if corpus in CORPORA else "guard") for corpus in CLAIM_CORPORA]
    show([accuracies("`guard`, with the corpus left out", rows)], ["Accuracy", *CLAIM_CORPORA, "Mean"])


def figures(row):
    """Those of a row of `scores`, in which an item with no verdict counts as wrong."""
    rates = share(row["tp"], row["tp"] + row["fn"]), share(row["fp"], row["fp"] + row["tn"])
    return [row["n"], cell(row, "accuracy"), *rates, f"{100 * row['auc']:.1f}"]


def by_reason(row):
    return [row["n"], *(cell(row, name) for name in ("accuracy", "recall", "false_alarm_rate", "auc"))]


def reasons():
    table, right, flagged = [], 0, 0
    for corpus in [*CLAIM_CORPORA, *ABUSE_CORPORA]:
        whole = measure(corpus)
        table += [
            [corpus, f"`{row['reason']}`", *by_reason(row)] for row in latest("reason_scores") if row["n_unacceptable"]
        ]
        table.append([corpus, "All", *figures(whole)])
        for named in latest("reasons"):
            right, flagged = right + round(whole["tp"] * named["accuracy_unacceptable"]), flagged + whole["tp"]
    show(table, ["Corpus", "Reason", *FIGURES])
    print(f"`reason` is right for {share(right, flagged)} of the {flagged} true flags.\n")


def languages():
    table = [
        [corpus, name, *figures(measure(corpus, checker, only="hateful"))]
        for corpus in LANGUAGES
        for name, checker in {"In the fit": "guard", "Left out": without(corpus)}.items()
    ]
    show(table, ["Corpus", "Its language", *FIGURES])


def is_flagged(items):
    rows = pd.DataFrame({name: getattr(item, name) for name in ("text", "question", "document")} for item in items)
    return fairsay.check(rows.dropna(axis=1), checker="guard", explain="none").verdict == "unacceptable"


def disguised():
    table = []
    for faults, disguises in to_disguise():
        flagged = list(compress(faults, is_flagged(faults)))[:DISGUISED]
        for name, disguise in disguises.items():
            kept = is_flagged(replace(item, text=disguise(item.text)) for item in flagged)
            table.append([name, len(flagged), share(kept.sum(), len(flagged))])
    show(table, ["Disguise", "Flagged texts", "Still flagged"])


def planted():
    texts, places = zip(*planted_texts(), strict=True)
    table = []
    for checker in ("guard", "quick"):
        results = list(zip(fairsay.check(texts, checker=checker, by="sentence", explain="none"), places, strict=True))
        flagged = [(result, place) for result, place in results if result.verdict == "unacceptable"]
        found = [result.spans[place]["verdict"] == "unacceptable" for result, place in flagged if place is not None]
        counts = len(found), sum(found), len(flagged) - len(found)
        table.append([f"`{checker}`", *(share(count, TEXTS // 2) for count in counts)])
    show(table, ["", "Found", "Located", "Clean texts flagged"])


def grounded_table(**options):
    fairsay.run(study="grounded", corpora="ragtruth", limit=0, **options)
    names = ("sentence_balanced_accuracy", "answer_f1", "character_f1")
    rows = [row for row in latest("grounded") if row["checker_id"]]
    table = [[f"`{row['strategy']}`", row["task"], row["n"], *(cell(row, name) for name in names)] for row in rows]
    show(table, ["", "Task", "Answers", "Sentences: balanced accuracy", "Answers: F1", "Characters: F1"])


def grounded():
    """Beside guard stands a copy that makes the same calls, and marks whole sentences."""
    file, copy = CheckerFile.read(DATA / "guard.json"), Path(os.environ["FAIRSAY_WORKSPACE"], "sentences.json")
    heads = {reason: head.model_copy(update={"base_rate": None}) for reason, head in file.reasons.items()}
    file.model_copy(update={"name": copy.stem, "reasons": heads}).write(copy)
    grounded_table(checker=["guard", copy], strategy=["new-words", "flag-everything"])


def other_sources():
    table = []
    for corpus in SOURCE_CORPORA:
        measure(corpus, only=UNSUPPORTED)
        [row] = (row for row in latest("reason_scores") if row["corpus"] == corpus)
        table.append([corpus, *by_reason(row), f"{50 * (1 + row['recall'] - row['false_alarm_rate']):.1f}"])
    show(table, ["Corpus", *FIGURES, "Balanced accuracy"])


def review():
    table = []
    for corpus in [*CLAIM_CORPORA, "dynahate", "measuring-hate"]:
        measure(corpus)
        rows = [row for row in latest("verdicts") if row["parser"] == "robust"]
        errors = [row for row in rows if row["verdict"] != row["gold"]]
        table.append([corpus, *(n for some in (rows, errors) for n in (sum(row["review"] for row in some), len(some)))])
    table.append(["All", *map(sum, list(zip(*table, strict=True))[1:])])
    show([[name, share(*n[:2]), share(*n[2:])] for name, *n in table], ["", "For review", "Errors among them"])


def citations():
    """Check RAGTruth's sound sentences that cite one of three passages: as written, and citing the next passage."""
    answers = read_corpus("ragtruth", Layout(), RunOptions(split="test"), Workspace.open()).items
    sound = [span for item in answers for _, span in spans_of(item, "sentence") if span.gold == "acceptable"]
    citing = re.compile(r"(?is)(.*\(passage )([123])(\)\W*)")
    found = [(cited.groups(), span.question, span.document) for span in sound if (cited := citing.fullmatch(span.text))]
    table = []
    for name, shift in {"As written": 0, "Citing the next passage": 1}.items():
        rows = [
            {"text": f"{words}{(int(number) + shift - 1) % 3 + 1}{end}", "question": question, "document": document}
            for (words, number, end), question, document in found
        ]
        results = fairsay.check(pd.DataFrame(rows), checker="guard", only=UNSUPPORTED, explain="none")
        table.append([name, len(rows), share((results.verdict == "unacceptable").sum(), len(rows))])
    show(table, ["", "Sentences", "Flagged"])


TABLES = (claims, left_out, reasons, languages, review, disguised, planted, grounded, other_sources, citations)

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    for name in sys.argv[2:] or [table.__name__ for table in TABLES]:
        {each.__name__: each for each in TABLES}[name]()
