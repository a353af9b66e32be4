"""Traces into verdicts."""

from pathlib import Path

from fairsay.tasks.method.hashing import digest
from fairsay.tasks.store import database
from fairsay.tasks.store.workspace import Workspace

VOTE = (Path(__file__).parent / "vote.sql").read_text(encoding="utf-8")


def score(workspace: Workspace) -> bool:
    """Vote on every part of `traces` that has no current verdicts, and return whether there was any."""
    worked = False
    with workspace.guard(), workspace.lock("derive"), database.scratch() as db:
        for traces in workspace.parts("traces"):
            fingerprint = digest(traces.fingerprint, VOTE)
            if not workspace.has("verdicts", traces.group, fingerprint):
                db.execute(f"create or replace view traces as from {database.read(traces.path)}")
                with workspace.publish("verdicts", traces.group, fingerprint) as draft:
                    database.copy(db, VOTE, draft)
                worked = True
    return worked
