"""What a tick of `watch` changed: a leaderboard, a note, and events that an automation can notify on."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from prefect import task
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from fairsay.tasks.calls.task import STAGE
from fairsay.tasks.files.text import markdown
from fairsay.tasks.report import tables
from fairsay.tasks.report.task import table_artifact
from fairsay.tasks.score import views
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

_LEADERBOARD = "select * exclude (parser) from leaderboard where parser = 'robust'"


def leaders(workspace: Workspace) -> set[tuple[str, str]]:
    """Return the corpus and checker id of each first place on the leaderboard."""
    with views.reading(workspace) as connection:
        return set(connection.sql(f"select corpus, checker_id from ({_LEADERBOARD}) where rank = 1").fetchall())


def announce_drift(changes: Mapping[str, str]) -> None:
    """Warn of each model that has changed behind its name, and emit an event for it."""
    for model, summary in changes.items():
        log.warning("%s", summary)
        emit_event(
            "fairsay.watch.drift",
            {"prefect.resource.id": "fairsay.watch"},
            payload={"model": model, "summary": summary},
        )


@task(task_run_name="announce", **STAGE)
def announce(
    workspace: Workspace, before: set[tuple[str, str]], finished: Sequence[str], problems: Sequence[str]
) -> None:
    """Publish the leaderboard and what changed on it, and emit the events. `before` holds the earlier `leaders`."""
    with views.reading(workspace) as connection:
        board = tables.fetch(connection, _LEADERBOARD)
    table_artifact("leaderboard", board)
    rows = board.records()
    changes = []
    for corpus in dict.fromkeys(row["corpus"] for row in rows):
        changes += _changes(corpus, rows, before, finished)
    lines = [change["summary"] for change in changes] + [f"Failed, and tried again next tick: {p}" for p in problems]
    log.info("\n".join(lines))
    create_markdown_artifact("\n".join(f"- {markdown(line)}" for line in lines), "what-changed", "What changed")

    def emit(name: str, **payload: Any) -> None:
        emit_event(f"fairsay.watch.{name}", {"prefect.resource.id": "fairsay.watch"}, payload=payload)

    if finished:
        emit("evaluated", models=list(finished), summary="\n".join(lines))
    for change in changes:
        if change["is_new_best"]:
            emit("new-best", **change)
    if problems:
        emit("failed", summary="\n".join(problems))


def _changes(
    corpus: str, rows: Sequence[dict[str, Any]], before: set[tuple[str, str]], finished: Sequence[str]
) -> list[dict[str, Any]]:
    """Compare each finished model's best checker on the corpus with the best before this tick."""
    ranked = sorted((row for row in rows if row["corpus"] == corpus), key=lambda row: row["rank"])
    former_best = next((row for row in ranked if (corpus, row["checker_id"]) in before), None)
    changes = []
    for model in finished:
        row = next((row for row in ranked if row["model"] == model), None)
        if row is None:
            continue
        is_new_best = row["rank"] == 1 and row is not former_best
        summary = f"{corpus}: {model} ({row['strategy']}) is right on {row['accuracy_all']:.1%}, rank {row['rank']}"
        if former_best and former_best is not row:
            tied = (former_best if is_new_best else row)["tied_with_best"]
            summary += f"; the best so far, {former_best['model']}, on {former_best['accuracy_all']:.1%}"
            summary += "; the gap to the best is within noise" if tied else "; the gap to the best is beyond noise"
        facts = {name: row[name] for name in ("corpus", "model", "checker_id", "accuracy_all")}
        changes.append(facts | {"is_new_best": is_new_best, "summary": f"{summary}."})
    return changes
