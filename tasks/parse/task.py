from prefect import task

from fairsay.tasks.parse import stage
from fairsay.tasks.states import STAGE, finished
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name="parse {model}", **STAGE)
def parse(workspace: Workspace, model: str) -> list[str]:
    """The result is there for Prefect to draw the next task's edge from."""
    return finished([model], worked=stage.parse(workspace))
