"""The scoring stage as a Prefect task."""

from prefect import State

from fairsay.tasks.calls.controls import stoppable_task
from fairsay.tasks.calls.task import finished
from fairsay.tasks.score import stage
from fairsay.tasks.store.workspace import Workspace


@stoppable_task(task_run_name="score {model}")
def score(workspace: Workspace, model: str) -> State[None]:
    """Turn traces into verdicts. `model` only names the task's run."""
    return finished(worked=stage.score(workspace))
