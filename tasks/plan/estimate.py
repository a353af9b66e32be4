"""What a run would cost, found without loading a model or making a call."""

from collections.abc import Sequence

from fairsay.tasks.calls.jobs import jobs_for
from fairsay.tasks.calls.meter import Account
from fairsay.tasks.calls.run_jobs import estimate_jobs
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.steps import STAGES
from fairsay.tasks.store import journal
from fairsay.tasks.store.selection import Selection
from fairsay.tasks.store.workspace import Workspace


def estimate(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Account:
    home, *others = workspace.call_stores
    journal.recover(home)
    account = Account()
    with home.throwaway(*others) as partial_traces:
        for stage in STAGES:
            estimate_jobs(partial_traces, jobs_for(checkers, selections, stage), account)
    return account
