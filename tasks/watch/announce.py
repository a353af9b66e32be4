"""What a tick of `watch` changed: a leaderboard, a note, and events that an automation can notify on."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from fairsay.tasks.calls.task import STAGE
from fairsay.tasks.files.text import markdown
from fairsay.tasks.report import artifacts, standings
from fairsay.tasks.report.changes import find_changes
from fairsay.tasks.report.checked_files import CheckedFile
from fairsay.tasks.report.task import attach
from fairsay.tasks.score import views
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

_LEADERS = "select corpus, checker_id from leaderboard where parser = 'robust' and rank = 1"


def leaders(workspace: Workspace) -> set[tuple[str, str]]:
    """Return the corpus and checker id of each first place on the leaderboard."""
    with views.reading(workspace) as connection:
        return set(connection.sql(_LEADERS).fetchall())


def announce_drift(changes: Mapping[str, str]) -> None:
    """Warn of each model that has changed behind its name, and emit an event for it."""
    for model, summary in changes.items():
        log.warning("%s", summary)
        _emit("drift", model=model, summary=summary)


def announce_checked(file: CheckedFile) -> None:
    """Emit the event for a file that was checked."""
    flagged = sum(row["rows"] for row in file.rows if row["verdict"] == "unacceptable")
    paths = {"file": str(file.file), "out": str(file.out)}
    _emit("checked", **paths, flagged=flagged, counts=file.rows, cost=file.account.cost, summary=file.summary)


def announce_failures(problems: Sequence[str]) -> None:
    """Emit the event for what a tick could not do."""
    _emit("failed", summary="\n".join(problems))


@task(task_run_name="announce", **STAGE)
def announce(
    workspace: Workspace, before: set[tuple[str, str]], finished: Sequence[str], problems: Sequence[str]
) -> None:
    """Publish the leaderboard and what changed on it, and emit the events. `before` holds the earlier `leaders`."""
    with views.reading(workspace) as connection:
        boards = standings.boards(connection)
        changes = list(find_changes(connection, boards, before, finished))
    if boards:
        attach([artifacts.leaderboard(boards)])
    lines = [change["summary"] for change in changes] + [f"Failed, and tried again next tick: {p}" for p in problems]
    log.info("\n".join(lines))
    create_markdown_artifact("\n".join(f"- {markdown(line)}" for line in lines), "what-changed", "What changed")

    if finished:
        _emit("evaluated", models=list(finished), summary="\n".join(lines))
    for change in changes:
        if change["is_new_best"]:
            _emit("new-best", **change)


def _emit(name: str, **payload: Any) -> None:
    emit_event(f"fairsay.watch.{name}", {"prefect.resource.id": "fairsay.watch"}, payload=payload)
