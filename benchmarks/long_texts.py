"""Checkers on long texts, for docs/long-text.md: `python -m benchmarks.long_texts WORKSPACE [TABLE…]`."""

import os
import sys
import time
import tracemalloc

import fairsay
from benchmarks.fitted import cell, sql
from benchmarks.harness import SENTENCE
from benchmarks.study import CLAIM_CORPORA, interval, show
from fairsay.checkers.spans.split import split
from tests.support import SHARED

CHECKERS = {"`few-fp+few-cls`": {"strategy": "few-fp+few-cls"}, "`quick`": {"checker": "quick"}}
WAYS = {"whole": {}, "by sentence": {"by": "sentence"}}
REASON_ITEMS = 100  # Of each corpus.


def share(count, total):
    [bounds] = sql(f"select wilson({count} / {total}, {total}, -1), wilson({count} / {total}, {total}, 1)")
    return interval(count / total, *bounds)


def factcheck():
    tables = {}
    for name, checker in CHECKERS.items():
        for way, options in WAYS.items():
            for row in (
                fairsay.run(corpora="factcheck", **checker, **options).query("parser == 'robust'").to_dict("records")
            ):
                figures = [cell(row, metric) for metric in ("accuracy", "f1", "macro_f1")]
                tables.setdefault(row["corpus"], []).append(
                    [f"{name}, {way}", *figures, f"{100 * row['auc']:.0f}", f"{row['coverage']:.0%}"]
                )
    for corpus, table in tables.items():
        [best] = sql(f"select max(accuracy), max(f1), max(macro_f1) from baselines where corpus = '{corpus}'")
        constant = ["Best constant answer", *(f"{100 * figure:.1f}" for figure in best), "50", "100%"]
        show([*table, constant], [corpus, "Accuracy", "F1", "Macro F1", "AUC", "Answered"])


def sentences_of(text):
    return [place for place, _ in split(text, "sentence")]


def reasons():
    checker_id = fairsay.run(corpora=CLAIM_CORPORA, checker="quick", reasons=True, limit=REASON_ITEMS).checker_id[0]
    rows = sql(f"""
        select coalesce(corpus, 'all'), sum(n), sum(unclear), round(sum(n * accuracy))::int, sum(tp),
            round(sum(tp * accuracy_unacceptable))::int
        from (from reasons where checker_id = '{checker_id}' and corpus in {CLAIM_CORPORA})
        join (select checker_id, corpus, tp from scores where parser = 'robust') using (checker_id, corpus)
        group by rollup (corpus) order by corpus
    """)
    table = [[name, n, unclear, share(right, n), share(also, tp)] for name, n, unclear, right, tp, also in rows]
    show(table, ["", "Flagged", "Unclear", "Right", "Right, without the false alarms"])


def splitting():
    table = []
    for megabytes in (0.25, 1, 4):
        text = " ".join(SENTENCE.format(f"№{number}") for number in range(int(megabytes * 1e6 / (len(SENTENCE) + 5))))
        started = time.monotonic()
        sentences_of(text)
        seconds = time.monotonic() - started
        tracemalloc.start()
        sentences_of(text)
        table.append([megabytes, f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"])
        tracemalloc.stop()
    show(table, ["Millions of characters", "Seconds", "Peak MB"])


TABLES = {table.__name__: table for table in (factcheck, reasons, splitting)}

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    for name in sys.argv[2:] or TABLES:
        TABLES[name]()
