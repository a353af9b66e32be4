"""`check`, for the command line and the API alike."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from fairsay.deployments.session import prefect_api
from fairsay.tasks.calls.meter import Account
from fairsay.tasks.fit.panel import Panel, Reading
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import FairsayError, UsageError
from fairsay.tasks.method.vocabulary import Item
from fairsay.tasks.plan import choose
from fairsay.tasks.plan.estimate import estimate
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.private import Work, prepared, run_here, verdicts
from fairsay.tasks.run.state import Run, UnfinishedRunError
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

FEW = 100  # Up to this many texts, starting Prefect would take longer than it is worth.
COLUMNS = ["verdict", "outcome", "score", "suspicious", "fact", "category", "explanation"]
PANEL_COLUMNS = ["review", "reviewed"]
_NEEDS = {"claim": "neither a context nor a document", "pair": "a context", "document": "a document"}


@dataclass(frozen=True)
class Checked:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    problem: FairsayError | None  # Why some rows have the outcome `error`.


@dataclass(frozen=True)
class Check:
    """Items, None for a row with no text, and who is to judge them."""

    workspace: Workspace
    options: RunOptions
    items: Sequence[Item | None]
    checkers: list[Checker]
    panel: Panel | None = None

    @classmethod
    def plan(cls, items: Sequence[Item | None], options: RunOptions, named: Sequence[str] = ()) -> "Check":
        """`named` are checkers' ids, or the path of a panel."""
        workspace = Workspace.open(options.workspace)
        kinds = {item.kind for item in items if item}
        panel = None
        if any(name.lower().endswith(".json") or Path(name).is_file() for name in named):
            if len(named) > 1:
                raise UsageError("A panel is the whole checker. Give no other --checker beside it.")
            panel = Panel.read(Path(named[0]))
            checkers = [choose.rebuild(definition, options, workspace) for definition in panel.checkers]
        elif named:
            definitions = choose.stored_definitions(workspace, named)
            checkers = choose.one_a_kind([choose.rebuild(definition, options, workspace) for definition in definitions])
        else:
            checkers = choose.from_options(options, sorted(kinds), workspace)
        if unserved := kinds - {checker.last.kind for checker in checkers}:
            raise UsageError(f"Some rows have {_NEEDS[min(unserved)]}, and this checker is not for such rows.")
        return cls(workspace, options, items, checkers, panel)

    def estimate(self) -> Account:
        if not any(self.items):
            return Account()
        with prepared(self.workspace, self.items, self.checkers) as work:
            return estimate(work.workspace, work.checkers, [work.selection])

    def run(self) -> Checked:
        columns = COLUMNS + (PANEL_COLUMNS if self.panel else [])

        def cells(result: Reading) -> tuple[Any, ...]:
            return tuple(result.get(name) for name in columns)

        no_text, no_reply = (cells({"outcome": outcome, "review": True}) for outcome in ("empty", "error"))
        rows = [no_reply if item else no_text for item in self.items]
        problem = None
        try:
            for row, readings in self.readings():
                robust = next(reading for reading in readings if reading["parser"] == "robust")
                rows[row] = cells(self.panel.judge(readings) if self.panel else robust)
        except UnfinishedRunError as error:
            problem = error
        return Checked(columns, rows, problem)

    def readings(self) -> Iterator[tuple[int, list[Reading]]]:
        """Each row's readings. Where calls failed, the error comes after the rows that there are."""
        if not any(self.items):
            return
        with prepared(self.workspace, self.items, self.checkers) as work:
            problem = None
            try:
                self._run_stages(work)
            except UnfinishedRunError as error:
                problem = error
            for row, readings in groupby(verdicts(work), key=lambda reading: reading["row"]):
                yield row, list(readings)
        if problem:
            raise problem

    def _run_stages(self, work: Work) -> None:
        if len(self.items) <= FEW and self.options.runner == "local":
            with Run.started(work.workspace, str(uuid.uuid4()), self.options) as run:
                return run_here(run, work)
        log.info("%s", estimate(work.workspace, work.checkers, [work.selection]).forecast)
        with prefect_api(self.workspace):
            from fairsay.flows.check import check

            log.info("%s.", check(work, self.options).account.summary)
        return None
