"""`guard` on test items: `python -m benchmarks.guard WORKSPACE [TABLE…]` prints its tables in the manual.

The features are cached in the workspace. `left_out` also needs those of the training items, and keeps its heads in its
folder `heads/`. `band` is no table: it rewrites the band for review in data/guard.json.
"""

import json
import os
import random
import re
import sys
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

import fairsay
from benchmarks.fitted import cell, sql, train
from benchmarks.long_texts import sentences_of, share
from benchmarks.study import CLAIM_CORPORA, show
from fairsay.checkers.seen import Seen
from fairsay.checkers.spans.items import spans_of
from fairsay.core.vocabulary import ANY_QUESTION, UNSUPPORTED
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan.catalogue import catalogue
from fairsay.plan.named import named_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.workspace import Workspace
from fairsay.training.corpora import read_corpus
from tests.support import SHARED

TRAINING_LIMIT = 500  # That of the command which makes guard.
LIMIT = 200
LIMITS = {"toxigen": 400, "dynahate": 1000, "measuring-hate": 150, "stereoset": 150}
SOURCE_LIMITS = {"begin": 100, "wice": 50, "factcheck-evidence": 92}
TEXTS, SENTENCES = 80, 6
SOURCES_OF_A_TASK = 30
ANSWERS_FOR_RIVALS = 18
BAND_CORPORA, BAND_TEXTS = ("health", "hsd", "sbic", "toxigen", "dynahate", "measuring-hate"), 100
BAND_SHARE = 0.12  # Two standard errors under the 15% that it should mark at most.


def measure(corpus, checker="guard", **options):
    """Return a checker's row of `scores`."""
    limit = (LIMITS | SOURCE_LIMITS).get(corpus, LIMIT)
    scores = fairsay.run(corpora=corpus, checker=checker, **({"limit": limit} | options))
    return scores[(scores.parser == "robust") & (scores.corpus == corpus)].to_dict("records")[0]


def latest(view):
    """Return a view's rows for the last run."""
    return fairsay.table(view, run="last").to_dict("records")


def refit(name, *options, without=None):
    """Fit guard's heads for texts again, on its own labels and with its thresholds."""
    file = CheckerFile.read(DATA / "guard.json")
    names = [corpus for corpus in file.fitted_on["corpora"] if corpus not in (without, "ragtruth", "sources.jsonl")]
    corpora = [corpus if corpus in catalogue() else DATA / corpus for corpus in names]
    options += tuple(f"--reason-column={reason}" for reason in file.reasons)
    if without:
        options += tuple(
            f"--threshold={reason}={cut.threshold}" for reason, cut in file.cuts.items() if reason != UNSUPPORTED
        )
    return train(name, corpora, f"--limit={TRAINING_LIMIT}", *options)


def accuracies(name, rows):
    return [name, *(cell(row, "accuracy") for row in rows), f"{100 * sum(row['accuracy'] for row in rows) / 5:.1f}"]


def claims():
    rows = {name: [measure(corpus, name) for corpus in CLAIM_CORPORA] for name in ("guard", "quick")}
    show([accuracies(f"`{name}`", found) for name, found in rows.items()], ["Accuracy", *CLAIM_CORPORA, "Mean"])
    toxigen = {name: found[-1] for name, found in rows.items()}
    alarms = [
        [f"`{name}`", row["fp"] + row["tn"], share(row["fp"], row["fp"] + row["tn"])] for name, row in toxigen.items()
    ]
    show(alarms, ["", "ToxiGen's harmless texts", "Flagged"])


def left_out():
    heads = {
        corpus: refit(f"guard-without-{corpus}", without=corpus) for corpus in CLAIM_CORPORA if corpus != "climate"
    }
    rows = [measure(corpus, heads.get(corpus, "guard")) for corpus in CLAIM_CORPORA]
    show([accuracies("`guard`, with the corpus left out", rows)], ["Accuracy", *CLAIM_CORPORA, "Mean"])


def reasons():
    table, right, flagged = [], 0, 0
    for corpus in [*CLAIM_CORPORA, "dynahate", "measuring-hate", "stereoset"]:
        quick, guard = measure(corpus, "quick"), measure(corpus)
        for row in latest("reason_scores"):
            if row["n_unacceptable"]:
                figures = [cell(row, name) for name in ("accuracy", "recall", "false_alarm_rate", "auc")]
                table.append([corpus, f"`{row['reason']}`", row["n"], *figures])
        table.append([corpus, "any", guard["n"], cell(guard, "accuracy"), "", "", f"quick: {cell(quick, 'accuracy')}"])
        [named] = latest("reasons")
        right, flagged = right + round(guard["tp"] * named["accuracy_unacceptable"]), flagged + guard["tp"]
    show(table, ["Corpus", "Reason", "Items", "Accuracy", "Recall", "False alarms", "AUC"])
    print(f"`reason` is right for {share(right, flagged)} of the {flagged} true flags.\n")


def planted_texts():
    """Join test items of one sentence each. Every other text has an unacceptable one, whose place is returned."""
    query = f"select gold, text from items where corpus in {CLAIM_CORPORA} and rank < {LIMIT} order by corpus, item_id"
    items = sql(query)
    random.Random(0).shuffle(items)
    # Two in a row must split at their join, and nowhere else.
    usable = [
        (gold, text)
        for gold, text in items
        if sentences_of(f"{text} {text}") == [(0, len(text)), (len(text) + 1, 2 * len(text) + 1)]
    ]
    good = cycle(text for gold, text in usable if gold == "acceptable")
    bad = cycle(text for gold, text in usable if gold == "unacceptable")
    print(f"{sum(gold == 'acceptable' for gold, _ in usable)} acceptable sentences are drawn on.")
    for number in range(TEXTS):
        place = number // 2 % SENTENCES if number % 2 else None
        parts = [next(bad if index == place else good) for index in range(SENTENCES)]
        yield " ".join(parts), place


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


def one_answer_a_source():
    """Write a seeded answer on each of RAGTruth's first test sources, as a corpus. Reading a source costs the most."""
    measure("ragtruth", None, strategy="flag-everything", limit=1)
    with fairsay.connect() as connection:
        rows = connection.sql(f"""
            with answers as (
                select *, marked as spans, slices['task'] as task from items where corpus = 'ragtruth'
                qualify row_number() over (partition by cluster order by item_id) = 1
            )
            select text, document, nullif(question, '{ANY_QUESTION}') as question, spans, task from answers
            qualify row_number() over (partition by task order by rank) <= {SOURCES_OF_A_TASK}
            order by rank
        """)
        lines = [json.dumps(dict(zip(rows.columns, row, strict=True))) for row in rows.fetchall()]
    path = Path(os.environ["FAIRSAY_WORKSPACE"], "heads", "ragtruth-answers.jsonl")
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines))
    return {"study": "grounded", "corpora": path, "spans_column": "spans"}


def grounded_table(**options):
    fairsay.run(**one_answer_a_source(), **options)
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


def grounded_rivals():
    strategies = ["doc-entailment", "doc-few-fp+zero-cls", "doc-supported"]
    grounded_table(checker="guard", strategy=strategies, limit=ANSWERS_FOR_RIVALS)


def other_sources():
    table = []
    for corpus in SOURCE_LIMITS:
        scores = measure(corpus, only=UNSUPPORTED)
        [row] = (row for row in latest("reason_scores") if row["corpus"] == corpus)
        figures = [cell(row, name) for name in ("accuracy", "recall", "false_alarm_rate", "auc")]
        table.append([corpus, scores["n"], *figures])
    show(table, ["Corpus", "Items", "Accuracy", "Recall", "False alarms", "AUC"])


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


def band():
    """Fit guard's band for review to training texts that its heads have not seen, and write it into its file."""
    options, texts = RunOptions(split="train"), []
    seen = Seen(named_checkers("guard", options, Workspace.open())[0])
    for corpus in BAND_CORPORA:
        items = read_corpus(corpus, Layout(), options, Workspace.open()).items
        texts += islice((item.text for item in items if not seen.includes(item, corpus)), BAND_TEXTS)
    unlabelled, fitted = (Path(os.environ["FAIRSAY_WORKSPACE"], name) for name in ("band.csv", "band.json"))
    pd.DataFrame({"text": texts}).to_csv(unlabelled, index=False)
    fairsay.calibrate(checker="guard", corpora=unlabelled, review=BAND_SHARE, out=fitted)
    file = CheckerFile.read(DATA / "guard.json")
    file.model_copy(update={"reasons": CheckerFile.read(fitted).reasons}).write(DATA / "guard.json")


TABLES = (claims, left_out, reasons, review, planted, grounded, grounded_rivals, other_sources, citations)

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    for name in sys.argv[2:] or [table.__name__ for table in TABLES]:
        {each.__name__: each for each in (*TABLES, band)}[name]()
