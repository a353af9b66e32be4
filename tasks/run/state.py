"""One run's state: what it has spent, and what went wrong without stopping the rest."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import BaseFileLock

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import FairsayError, StoppedError, UsageError, first_line
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.history import recorded_run
from fairsay.tasks.store import journal, registry
from fairsay.tasks.store.selection import Selection
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)


def run_lock(workspace: Workspace, run_id: str) -> BaseFileLock:
    """Held while the run lives, which tells a killed run from a slow one."""
    return workspace.lock(f"run-{run_id}")


@dataclass
class Run:
    workspace: Workspace
    options: RunOptions
    account: Account
    problems: list[FairsayError] = field(default_factory=list)

    @classmethod
    @contextmanager
    def started(cls, workspace: Workspace, run_id: str, options: RunOptions) -> Iterator["Run"]:
        home = workspace.call_stores[0]
        with home.guard(), run_lock(home, run_id):
            home.tidy()
            journal.recover(home)
            yield cls(workspace, options, Account(run_id, options.max_cost or None))

    @property
    def id(self) -> str:
        return self.account.run_id

    @contextmanager
    def continue_on_error(self) -> Iterator[None]:
        """A failure here is kept for the end, and the other corpora and models go on."""
        try:
            yield
        except FairsayError as error:
            self.problems.append(error)
        except Exception as error:
            log.debug("Unexpected failure", exc_info=True)
            self.problems.append(FairsayError(f"{type(error).__name__}: {first_line(error)}"))

    @contextmanager
    def recorded(self, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Iterator[None]:
        """Keep the run in `runs`, and end in an error if anything was left undone."""
        used = [checker for checker in checkers if any(checker.last.kind in s.kinds for s in selections)]
        if selections and not used:
            self.problems.append(UsageError("None of these strategies fits the items of these corpora."))
        registry.register(self.workspace, used)
        home, parameters = self.workspace.call_stores[0], self.options.model_dump()
        with recorded_run(home, self.account, self.options.title, parameters, used, selections):
            yield
            for tally in self.account.tallies:
                if tally.failed:
                    self.problems.append(
                        StoppedError(f"{tally.failed:,} calls to {tally.model} failed: {tally.error}.")
                    )
            if self.problems:
                raise UnfinishedRunError(self)


class UnfinishedRunError(FairsayError):
    """`run` holds what did finish."""

    def __init__(self, run: Run) -> None:
        super().__init__("\n".join(dict.fromkeys(map(str, run.problems))))
        self.run = run
        self.exit_status = max(problem.exit_status for problem in run.problems)
