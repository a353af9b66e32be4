"""What a run would cost, found without loading a model or making a call."""

from collections.abc import Sequence

from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.steps import STAGES
from fairsay.tasks.store import journal
from fairsay.tasks.store.advance import rehearse
from fairsay.tasks.store.jobs import Selection, jobs_for
from fairsay.tasks.store.meter import Account
from fairsay.tasks.store.workspace import Workspace


def estimate(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Account:
    home, *others = workspace.call_stores
    journal.recover(home)
    account = Account()
    with home.throwaway(*others) as trails:
        for stage in STAGES:
            rehearse(trails, jobs_for(checkers, selections, stage), account)
    return account
