"""The ingest stage as a Prefect task."""

from pathlib import Path

from prefect import State
from prefect.runtime import task_run

from fairsay.files.layout import Layout
from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import finished, stoppable_task
from fairsay.tasks.ingest import splits


def _name() -> str:
    given = task_run.parameters
    return f"ingest {splits.split_name(given['workspace'], given['corpus'], given['split'])}"


@stoppable_task(task_run_name=_name)
def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout, split: splits.Wanted) -> State[None]:
    """Read a corpus into the workspace."""
    return finished(worked=splits.ingest(workspace, corpus, data, layout, split))
