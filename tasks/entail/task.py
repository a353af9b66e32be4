from collections.abc import Sequence
from functools import partial

from prefect import State, task

from fairsay.tasks.entail import backend
from fairsay.tasks.method.vocabulary import Runner
from fairsay.tasks.states import STAGE, jobs_name, progress_artifact, tallied
from fairsay.tasks.store.advance import advance
from fairsay.tasks.store.jobs import Job
from fairsay.tasks.store.meter import Account
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name=jobs_name, **STAGE)
def entail(workspace: Workspace, jobs: Sequence[Job], account: Account, runner: Runner) -> State[None]:
    with progress_artifact(jobs) as progress:
        return tallied(advance(workspace, jobs, account, partial(backend.load, runner=runner), progress))
