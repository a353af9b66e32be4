"""Whose calls a stopped run made. A finished stage lists its calls in `steps`, and a stopped one lists nothing."""

import json
from collections.abc import Iterator
from pathlib import Path

from fairsay.tasks.method.model import Model, ModelSpec
from fairsay.tasks.method.steps import Step
from fairsay.tasks.store import database, parts, rows
from fairsay.tasks.store.database import Connection
from fairsay.tasks.store.selection import corpus_group
from fairsay.tasks.store.workspace import Workspace


def unfinished_calls(db: Connection, workspace: Workspace) -> Iterator[rows.Row]:
    """Yield the corpus and key of every call that a run which did not complete may have made."""
    work = db.sql(database.sql_file("unfinished_work")).fetchall()
    steps = {(corpus, step.id): step for corpus, chain in work for step in _steps(chain)}
    for (corpus, _), step in steps.items():
        for partial_trace in _inputs(db, workspace, step, corpus_group(corpus)):
            if request := step.request(partial_trace):
                yield {"corpus": corpus, "key": request.key}


def _steps(chain: str) -> list[Step]:
    """Rebuild a stored chain, as far as its requests need: no model is resolved."""
    step = None
    for stored in json.loads(chain):
        settings = {name: value for name, value in stored.items() if name in Step.__dataclass_fields__}
        settings["model"] = Model(stored["model"], ModelSpec.model_construct(), stored["facts"], Path())
        settings["prompt"] = tuple(map(tuple, stored["prompt"]))
        step = Step(**settings, previous=step)
    return step.chain if step else []


def _inputs(db: Connection, workspace: Workspace, step: Step, group: str) -> Iterator[rows.Row]:
    if step.previous:
        for part in workspace.parts("steps", f"{step.previous.id}-{group}-"):
            yield from rows.select(db, f"from {database.read(part.path)} where outcome = 'answered'")
        return
    for part in parts.listed(workspace.root / "items", f"{group}."):
        for item in rows.select(db, f"from {database.read(part.path)} where kind = {database.literal(step.kind)}"):
            yield from (item | {"trace": trace, "replies": []} for trace in range(step.traces))
