from prefect import task

from fairsay.tasks.score import stage
from fairsay.tasks.states import STAGE, finished
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name="score {model}", **STAGE)
def score(workspace: Workspace, model: str) -> list[str]:
    """The result is there for Prefect to draw the next task's edge from."""
    return finished([model], worked=stage.score(workspace))
