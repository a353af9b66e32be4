"""One run's state: what it has spent, and what went wrong without stopping the rest."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import BaseFileLock

from fairsay.checkers.checker import Checker
from fairsay.core.errors import FairsayError, InternalError, StoppedError, UsageError, split_quotation
from fairsay.core.words import counted
from fairsay.plan.options import RunOptions
from fairsay.store import attempts, locks, registry
from fairsay.store.calls.meter import Account
from fairsay.store.selection import Selection
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.spans import spans_to_score
from fairsay.tasks.run.history import recorded_run

log = logging.getLogger(__name__)


def run_lock(workspace: Workspace, run_id: str) -> BaseFileLock:
    """Return the lock that is held while a run lives, which tells a killed run from a slow one."""
    return workspace.lock(locks.RUN + run_id)


@dataclass
class Run:
    """One attempt at a study or a check."""

    workspace: Workspace
    options: RunOptions
    account: Account
    problems: list[FairsayError] = field(default_factory=list)

    @classmethod
    @contextmanager
    def started(cls, workspace: Workspace, run_id: str, options: RunOptions) -> Iterator["Run"]:
        """Hold the run's lock, and put right what damage and killed runs have left in the workspace."""
        with workspace.guard(), run_lock(workspace, run_id):
            workspace.tidy()
            attempts.recover(workspace, holding=run_id)
            earlier = attempts.spending_of(workspace, run_id)
            yield cls(workspace, options, Account(run_id, options.max_cost or None, earlier=earlier))

    @property
    def id(self) -> str:
        """The run's id, which is Prefect's where the run is a flow."""
        return self.account.run_id

    @contextmanager
    def continue_on_error(self) -> Iterator[None]:
        """Keep a failure in this block for the end, so that the other corpora and models go on."""
        try:
            yield
        except FairsayError as error:
            self.problems.append(error)
        except Exception as error:
            log.debug("Unexpected failure", exc_info=True)
            self.problems.append(InternalError.of(error))

    @contextmanager
    def measuring(self, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Iterator[None]:
        """Register the checkers that fit a study's items, and record the study as `recorded` does."""
        used = [checker for checker in checkers if any(checker.kind in s.kinds for s in selections)]
        if selections and not used:
            self.problems.append(UsageError("None of these strategies fits the items of these corpora."))
        registry.register(self.workspace, used)
        with self.recorded(used, [*selections, *spans_to_score(self.workspace, used, selections)]):
            yield

    @contextmanager
    def recorded(self, checkers: Sequence[Checker], selections: Sequence[Selection] = ()) -> Iterator[None]:
        """Record the run in `runs`, and end in an error if anything was left undone."""
        parameters = self.options.model_dump()
        with recorded_run(self.workspace, self.account, self.options.title, parameters, checkers, selections):
            yield
            for tally in self.account.tallies:
                if tally.failed:
                    cause, excerpt = split_quotation(tally.error)
                    message = f"{counted(tally.failed, 'call')} to {tally.model} failed: {cause}."
                    self.problems.append(StoppedError(message, excerpt=excerpt))
            if self.problems:
                raise UnfinishedRunError(self)


class UnfinishedRunError(FairsayError):
    """All of a run's problems as one error. `run` holds what did finish."""

    def __init__(self, run: Run) -> None:
        messages = dict.fromkeys(str(problem) for problem in run.problems)
        excerpts = dict.fromkeys(problem.excerpt for problem in run.problems if problem.excerpt)
        super().__init__("\n".join(messages), excerpt="\n".join(excerpts))
        self.run = run
        self.exit_status = max(problem.exit_status for problem in run.problems)
