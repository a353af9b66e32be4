"""Parsing as a Prefect task."""

from prefect import State

from fairsay.tasks.calls.controls import stoppable_task
from fairsay.tasks.calls.task import finished
from fairsay.tasks.parse import stage
from fairsay.tasks.store.workspace import Workspace


@stoppable_task(task_run_name="parse {model}")
def parse(workspace: Workspace, model: str) -> State[None]:
    """Read the replies. `model` only names the task."""
    return finished(worked=stage.parse(workspace))
