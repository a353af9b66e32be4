"""What a tick of `watch` changed: a leaderboard, a note, and events that an automation can notify on."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from fairsay.checking.checked_files import CheckedFile
from fairsay.core.atomic import write_json
from fairsay.core.process import is_deployed
from fairsay.files.text import markdown
from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import STAGE
from fairsay.tasks.report import artifacts, rates, standings
from fairsay.tasks.report.changes import find_changes
from fairsay.tasks.report.task import NEWS, attach
from fairsay.tasks.score import views

log = logging.getLogger(__name__)

_LEADERS = "select corpus, checker_id from leaderboard where parser = 'robust' and rank = 1"


class News:
    """The models that have finished since the last announcement, and the first places before them.

    They are kept in the workspace, so the next tick announces what a cancelled or killed one did not.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.root / "watch-news.json"
        saved = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        self.models: list[str] = saved.get("models", [])
        self.leaders: list[list[str]] = saved.get("leaders", [])

    def note_leaders(self) -> None:
        """Save the corpus and checker id of each first place, unless a tick that was stopped has."""
        if not self._path.exists():
            with views.reading(self._workspace) as connection:
                self.leaders = [list(leader) for leader in connection.sql(_LEADERS).fetchall()]
            self._save()

    def add(self, model: str) -> None:
        """Save that a model has finished."""
        self.models = list(dict.fromkeys([*self.models, model]))
        self._save()

    def clear(self) -> None:
        """Forget what has been announced."""
        self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        write_json(self._path, {"models": self.models, "leaders": self.leaders})


def announce_drift(changes: Mapping[str, str]) -> None:
    """Warn of each model that has changed behind its name, and emit an event for it."""
    for model, summary in changes.items():
        log.warning("%s", summary)
        _emit("drift", model=model, summary=summary)


def announce_checked(file: CheckedFile) -> None:
    """Emit the event for a file that was checked."""
    flagged = sum(row["rows"] for row in file.rows if row["verdict"] == "unacceptable")
    paths = {"file": str(file.file), "out": str(file.out)}
    counts = {"flagged": flagged, "for_review": file.for_review, "counts": file.rows}
    _emit("checked", **paths, checker=file.checker, **counts, cost=file.account.cost, summary=file.summary)


def announce_failures(problems: Sequence[str]) -> None:
    """Emit the event for what a tick could not do."""
    _emit("failed", summary="\n".join(problems))


@task(task_run_name="announce", **STAGE)
def announce(workspace: Workspace, news: News, problems: Sequence[str], *, has_audit: bool = False) -> None:
    """Publish the leaderboards and what changed on them, and emit the events."""
    before = {(corpus, checker_id) for corpus, checker_id in news.leaders}
    with views.reading(workspace) as connection:
        boards = standings.boards(connection)
        changes = list(find_changes(connection, boards, before, news.models))
        audited = rates.leaderboard(connection, draw=is_deployed()) if has_audit else []
        lines = [change["summary"] for change in changes] + (
            rates.sentences(connection, news.models) if audited else []
        )
    if found := [*([artifacts.leaderboard(boards)] if boards else []), *audited]:
        attach(found)
    lines += [f"These failed, and are tried again at the next tick: {problem}" for problem in problems]
    log.info("\n".join(lines))
    create_markdown_artifact("\n".join(f"- {markdown(line)}" for line in lines), NEWS, "What changed")

    if news.models:
        _emit("evaluated", models=news.models, summary="\n".join(lines))
    for change in changes:
        if change["is_new_best"]:
            _emit("new-best", **change)
    news.clear()


def _emit(name: str, **payload: Any) -> None:
    emit_event(f"fairsay.watch.{name}", {"prefect.resource.id": "fairsay.watch"}, payload=payload)
