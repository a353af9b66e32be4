"""Parsing as a Prefect task."""

from prefect import State, task

from fairsay.tasks.calls.task import STAGE, finished
from fairsay.tasks.parse import stage
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name="parse {model}", **STAGE)
def parse(workspace: Workspace, model: str) -> State[None]:
    """Read the replies. `model` only names the task."""
    return finished(worked=stage.parse(workspace))
