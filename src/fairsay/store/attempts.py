"""The records in `runs`. A run that is retried or resumed has several attempts, each with a start and an end.

An attempt's calls and cost are counted in `calls`, so the two datasets agree however it ended.
"""

from pathlib import Path
from typing import NamedTuple

from fairsay.core.words import counted
from fairsay.store import database, journal, locks, records, rows
from fairsay.store.migrations import UNFINISHED
from fairsay.store.workspace import Workspace

KILLED = "Its process was killed, or could not record its end."


class Spending(NamedTuple):
    """A number of calls, and their cost, which is None where no model has prices."""

    calls: int = 0
    cost: float | None = None

    def __str__(self) -> str:
        return f"{counted(self.calls, 'call')} made" + ("" if self.cost is None else f"; cost {self.cost:.4f}")


def spending_of(workspace: Workspace, *run_ids: str) -> Spending:
    """Add up the attempts that have ended, of the runs whose ids start with one of these."""
    with database.connect() as connection:
        connection.execute(f"create view runs as from {database.read(workspace.root / 'runs')}")
        return Spending(*connection.execute(database.sql_file("spending_of_runs"), [list(run_ids)]).fetchall()[0])


def record_start(workspace: Workspace, attempt: rows.Row) -> None:
    """Record that an attempt has started. The caller holds the run's lock."""
    mark = _mark(workspace, attempt["run_id"])
    mark.parent.mkdir(exist_ok=True)
    mark.touch()
    records.append(workspace, "runs", [attempt])


def record_end(workspace: Workspace, attempt: rows.Row) -> None:
    """Record that an attempt has ended, with the calls that it stored."""
    journal.recover(workspace)
    records.append(workspace, "runs", [{**attempt, **_spending(workspace, attempt), "ended_at": attempt["ended_at"]}])
    _mark(workspace, attempt["run_id"]).unlink(missing_ok=True)


def recover(workspace: Workspace, holding: str | None = None) -> None:
    """Seal the journals of killed runs, and record their ends. `holding` is the run whose lock the caller has."""
    journal.recover(workspace)
    for mark in list((workspace.root / UNFINISHED).glob("*")):
        if mark.name == holding:
            _record_killed(workspace, mark.name)
            continue
        with locks.if_free(workspace.root, locks.RUN + mark.name) as free:
            if free:
                _record_killed(workspace, mark.name)


def _record_killed(workspace: Workspace, run_id: str) -> None:
    journal.recover(workspace)  # It may have died since the last look.
    with database.shared() as connection:
        connection.execute(f"create temporary view runs as from {database.read(workspace.root / 'runs')}")
        found = connection.sql(database.sql_file("unfinished_attempts"), params=[run_id])
        unfinished = found.to_arrow_table().to_pylist()
    for attempt in unfinished:
        records.append(
            workspace, "runs", [attempt | _spending(workspace, attempt) | {"status": "stopped", "problem": KILLED}]
        )
    _mark(workspace, run_id).unlink(missing_ok=True)


def _spending(workspace: Workspace, attempt: rows.Row) -> dict[str, object]:
    """Count an attempt's calls and cost, and find the time of its last reply."""
    span = [attempt["run_id"], attempt["started_at"], attempt.get("next_started_at")]
    with database.shared() as connection:
        connection.execute(f"create temporary view calls as from {database.read(workspace.root / 'calls')}")
        [(calls, cost, last_reply)] = connection.execute(database.sql_file("spending"), span).fetchall()
    return {"calls_made": calls, "cost": cost, "ended_at": last_reply or attempt["started_at"]}


def _mark(workspace: Workspace, run_id: str) -> Path:
    return workspace.root / UNFINISHED / run_id
