from collections.abc import Callable, Sequence

from prefect import task
from prefect.states import State

from fairsay.tasks.entail import backend
from fairsay.tasks.method.model import Model
from fairsay.tasks.states import STAGE, jobs_name, progress_artifact, tallied
from fairsay.tasks.store.advance import advance
from fairsay.tasks.store.jobs import Job
from fairsay.tasks.store.meter import Account, Ask
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name=jobs_name, **STAGE)
def entail(
    workspace: Workspace, jobs: Sequence[Job], account: Account, load: Callable[[Model], Ask] = backend.load
) -> State[None]:
    with progress_artifact(jobs) as progress:
        return tallied(advance(workspace, jobs, account, load, progress))
