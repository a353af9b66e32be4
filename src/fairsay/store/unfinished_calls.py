"""Whose calls a stopped run made. A finished stage lists its calls in `steps`, and a stopped one lists nothing."""

from collections.abc import Iterator

from fairsay.checkers.strategies.steps import Step
from fairsay.store import database, parts, registry, rows
from fairsay.store.checker_records import StepRecord
from fairsay.store.database import Connection
from fairsay.store.selection import corpus_group
from fairsay.store.workspace import Workspace


def unfinished_calls(db: Connection, workspace: Workspace) -> Iterator[rows.Row]:
    """Yield the corpus and key of every call that a run which did not complete may have made."""
    work = db.sql(database.sql_file("unfinished_work")).fetchall()
    checkers = {record.checker_id: record.build(StepRecord.stand_in) for record in registry.records(workspace)}
    steps = {(corpus, step.id): step for corpus, name in work if name in checkers for step in checkers[name].steps}
    for (corpus, _), step in steps.items():
        for partial_trace in _inputs(db, workspace, step, corpus_group(corpus)):
            if request := step.request(partial_trace):
                yield {"corpus": corpus, "key": request.key}


def _inputs(db: Connection, workspace: Workspace, step: Step, group: str) -> Iterator[rows.Row]:
    if step.previous:
        for part in workspace.parts("steps", f"{step.previous.id}-{group}-"):
            yield from rows.select(db, f"from {database.read(part.path)} where outcome = 'answered'")
        return
    for part in parts.listed(workspace.root / "items", f"{group}."):
        for item in rows.select(db, f"from {database.read(part.path)} where kind = {database.literal(step.kind)}"):
            yield from (item | {"trace": trace, "replies": []} for trace in range(step.traces))
