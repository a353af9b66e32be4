"""Workspaces with literal verdicts, written without running a model."""

import os
from pathlib import Path

import pyarrow.parquet as pq

from fairsay.tasks.store import rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import GRACE_SECONDS

GOLDS = {True: "unacceptable", False: "acceptable", None: None}


def write_results(workspace, golds, checkers, *, clusters=None, scores=None, corpus="own"):
    """True is unacceptable, None unanswered. `checkers` maps an id to its verdicts, which may stop early."""

    def put(dataset, content):
        with workspace.publish(dataset, "test", "test") as draft:
            rows.write(draft, SCHEMAS[dataset], content)

    def item(index):
        return {"corpus": corpus, "item_id": f"{index:06}"}

    put(
        "items",
        (
            item(n)
            | {"kind": "claim", "text": f"Text {n}", "gold": GOLDS[gold], "rank": n}
            | {"cluster": str(clusters[n]) if clusters else item(n)["item_id"]}
            for n, gold in enumerate(golds)
        ),
    )
    defined = {"strategy": "zero-cls", "head": "llm", "kind": "claim", "traces": 1}
    put("checkers", (defined | {"checker_id": name, "model": name} for name in checkers))
    verdicts = [
        item(n)
        | {"checker_id": name, "parser": "robust", "verdict": GOLDS[verdict], "trace": 0}
        | {"outcome": "unparsed" if verdict is None else "answered", "score": scores and scores[n]}
        | {"explanation": f"The claim mentions point {n}. Related natural fact: " + "a long fact, " * 15}
        for name, given in checkers.items()
        for n, verdict in enumerate(given)
    ]
    put("verdicts", verdicts)
    put("traces", verdicts)


def age(folder):
    """Make every file in a folder older by more than the day for which a superseded part is kept."""
    for path in folder.rglob("*"):
        os.utime(path, (0, path.stat().st_mtime - GRACE_SECONDS - 1))


def holds(folder, text):
    """Whether any file in a folder holds the text, Parquet decoded."""
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        if text.encode() in content or (path.suffix == ".parquet" and text in str(pq.read_table(path).to_pylist())):
            return True
    return False
