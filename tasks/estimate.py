"""What a run would cost, found without loading a model or making a call."""

import tempfile
from collections.abc import Sequence

from fairsay.tasks.method.checkers import ENTAILMENT, GENERATION, Checker
from fairsay.tasks.store import journal
from fairsay.tasks.store.advance import rehearse
from fairsay.tasks.store.jobs import Selection, jobs_for
from fairsay.tasks.store.meter import Account
from fairsay.tasks.store.workspace import Workspace


def estimate(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Account:
    journal.recover(workspace)
    account = Account()
    with tempfile.TemporaryDirectory(prefix="fairsay-") as folder:
        trails = Workspace.open(folder)
        for stage in (*GENERATION, ENTAILMENT):
            rehearse(workspace, trails, jobs_for(checkers, selections, stage), account)
    return account
