"""The results of a run that stopped. They are scored in a throwaway, so that the workspace's tables stay whole."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fairsay.checkers.checker import Checker
from fairsay.store import database
from fairsay.store.calls.cache import CallCache
from fairsay.store.calls.jobs import Job
from fairsay.store.calls.meter import Account
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace

# While a cascade's hard items wait for its second checker, the rest would flatter it.
_FINISHED = "outcome <> 'error' and not bool_or(outcome = 'error' and escalated is true) over ()"


@contextmanager
def snapshot(workspace: Workspace) -> Iterator[Workspace]:
    """Yield a throwaway workspace that starts with this one's parts."""
    with workspace.throwaway() as copy, workspace.guard():
        for dataset in SCHEMAS:
            for part in workspace.parts(dataset):
                target = copy.root / dataset / part.path.name
                try:
                    os.link(part.path, target)  # A part never changes, so it can be shared.
                except OSError:
                    shutil.copyfile(part.path, target)
        yield copy


def from_stored_calls(
    workspace: Workspace, jobs: Sequence[Job], account: Account, runner: str, wait_for: object
) -> None:
    """Run a stage without a model. An item whose call is not stored gets the outcome `error`."""
    for job in jobs:
        if not job.is_done(workspace):
            with database.scratch() as db:
                CallCache(db, workspace, [job]).publish([])


def drop_unfinished(workspace: Workspace, checkers: Sequence[Checker]) -> None:
    """Remove these checkers' verdicts that wait for a call, which would otherwise count as wrong."""
    parts = [part for checker in checkers for part in workspace.parts("verdicts", f"{checker.id}-")]
    with database.scratch() as db:
        for part in parts:
            with workspace.publish("verdicts", part.group, part.fingerprint) as draft:
                database.copy(db, f"from {database.read(part.path)} qualify {_FINISHED}", draft)
