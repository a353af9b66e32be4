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
    """Count the calls, tokens and cost. A cascade's second checker is counted as if it got every item."""
    leaves = [leaf for checker in checkers for leaf in checker.leaves()]
    home, *others = workspace.call_stores
    journal.recover(home)
    account = Account()
    with home.throwaway(*others) as throwaway:
        for stage in STAGES:
            estimate_jobs(throwaway, jobs_for(leaves, selections, stage), account)
    return account
