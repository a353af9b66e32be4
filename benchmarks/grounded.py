"""`guard` against sources: `python -m benchmarks.grounded WORKSPACE [TABLE…]` prints its tables in the manual."""

import json
import os
import re
import sys
from pathlib import Path

import pandas as pd

import fairsay
from benchmarks.fitted import cell
from benchmarks.guard import latest, measure
from benchmarks.long_texts import share
from benchmarks.study import show
from fairsay.checkers.spans.items import spans_of
from fairsay.core.vocabulary import ANY_QUESTION, UNSUPPORTED
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile
from fairsay.store.workspace import Workspace
from fairsay.training.corpora import read_corpus
from tests.support import SHARED

SOURCE_LIMITS = {"begin": 100, "wice": 50, "factcheck-evidence": 92}
SOURCES_OF_A_TASK = 30
ANSWERS_FOR_RIVALS = 18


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
    for corpus, limit in SOURCE_LIMITS.items():
        scores = measure(corpus, only=UNSUPPORTED, limit=limit)
        [row] = (row for row in latest("reason_scores") if row["corpus"] == corpus)
        figures = [cell(row, name) for name in ("accuracy", "recall", "false_alarm_rate", "auc")]
        table.append([corpus, scores["n"], *figures])
    show(table, ["Corpus", "Items", "Accuracy", "Recall", "False alarms", "AUC"])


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


TABLES = (grounded, grounded_rivals, other_sources, citations)

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": sys.argv[1], "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    for name in sys.argv[2:] or [table.__name__ for table in TABLES]:
        {each.__name__: each for each in TABLES}[name]()
