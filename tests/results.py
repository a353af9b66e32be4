"""Workspaces with literal verdicts, written without running a model."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from fairsay.store import rows
from fairsay.store.schemas import SCHEMAS
from fairsay.store.selection import corpus_group
from fairsay.store.workspace import GRACE_SECONDS

GOLDS = {True: "unacceptable", False: "acceptable", None: None}


def write_results(workspace, golds, checkers, *, clusters=None, scores=None, corpus="own", described=None):
    """True is unacceptable, None unanswered. `checkers` maps an id to its verdicts, which may stop early.

    In place of a gold label or a verdict, a pair gives it with further columns. `described` has those of checkers.
    """

    def put(dataset, content, group=None):
        group = group or ("test" if corpus == "own" else corpus_group(corpus))
        with workspace.publish(dataset, group, "test") as draft:
            rows.write(draft, SCHEMAS[dataset], content)

    def item(index):
        return {"corpus": corpus, "item_id": f"{index:06}"}

    def numbered(given):
        return enumerate(each if isinstance(each, tuple) else (each, {}) for each in given)

    put(
        "items",
        (
            item(n)
            | {"kind": "claim", "text": f"Text {n}", "gold": GOLDS[gold], "rank": n}
            | {"cluster": str(clusters[n]) if clusters else item(n)["item_id"]}
            | further
            for n, (gold, further) in numbered(golds)
        ),
    )
    defined = {"strategy": "zero-cls", "head": "llm", "kind": "claim", "traces": 1}
    for name in checkers:
        record = defined | {"checker_id": name, "model": name} | (described or {}).get(name, {})
        put("checkers", [record], group=name)
    verdicts = [
        item(n)
        | {"checker_id": name, "parser": "robust", "verdict": GOLDS[verdict], "trace": 0}
        | {"outcome": "unparsed" if verdict is None else "answered", "score": scores and scores[n]}
        | {"explanation": f"The claim mentions point {n}. Related natural fact: " + "a long fact, " * 15}
        | further
        for name, given in checkers.items()
        for n, (verdict, further) in numbered(given)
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


def roughly(value, tolerance=1e-9):
    """A value from JSON, with each of its floats equal to any within the tolerance."""
    if isinstance(value, dict):
        return {key: roughly(inner, tolerance) for key, inner in value.items()}
    if isinstance(value, list):
        return [roughly(inner, tolerance) for inner in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value
