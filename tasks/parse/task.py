"""Parsing as a Prefect task."""

from prefect import State

from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import finished, stoppable_task
from fairsay.tasks.parse import stage


@stoppable_task(task_run_name="parse {model}")
def parse(workspace: Workspace, model: str) -> State[None]:
    """Read the replies. `model` only names the task."""
    return finished(worked=stage.parse(workspace))
