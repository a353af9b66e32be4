"""Judging a user's items as tasks of the Prefect flow that is running."""

import logging
from collections.abc import Callable
from typing import Any

from prefect import State
from prefect.runtime import flow_run

from fairsay.checkers.strategies.steps import Step
from fairsay.checking.cached import Work
from fairsay.store.calls.progress import Progress
from fairsay.tasks.calling import progress_artifact
from fairsay.tasks.controls import finished, stoppable_task
from fairsay.tasks.run.state import Run

log = logging.getLogger(__name__)


@stoppable_task(name="calls", task_run_name="{label} on your text")
def _make_calls(label: str, calls: Callable[[Progress], bool]) -> State[None]:
    """Make one step's calls. The texts stay inside `calls`, where Prefect does not look."""
    with progress_artifact(label) as progress:
        return finished(worked=calls(progress))


def in_this_flow(work: Work[Any]) -> Run:
    """Log an estimate, and run the work with a task for each step's calls."""

    def run_step(step: Step, calls: Callable[[Progress | None], bool]) -> None:
        _make_calls(step.label, calls)

    log.info("%s", work.estimate().forecast)
    return work.run(str(flow_run.id), run_step)
