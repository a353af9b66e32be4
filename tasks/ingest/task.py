"""The ingest stage as a Prefect task."""

from pathlib import Path

from prefect import State
from prefect.runtime import task_run

from fairsay.tasks.calls.controls import stoppable_task
from fairsay.tasks.calls.task import finished
from fairsay.tasks.files.layout import Layout
from fairsay.tasks.ingest import splits
from fairsay.tasks.store.workspace import Workspace


def _name() -> str:
    given = task_run.parameters
    return f"ingest {splits.split_name(given['workspace'], given['corpus'], given['split'])}"


@stoppable_task(task_run_name=_name)
def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout, split: splits.Wanted) -> State[None]:
    """Read a corpus into the workspace."""
    return finished(worked=splits.ingest(workspace, corpus, data, layout, split))
