"""The scoring stage as a Prefect task."""

from prefect import State

from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import finished, stoppable_task
from fairsay.tasks.score import stage


@stoppable_task(task_run_name="score {model}")
def score(workspace: Workspace, model: str) -> State[None]:
    """Turn traces into verdicts. `model` only names the task's run."""
    return finished(worked=stage.score(workspace))
