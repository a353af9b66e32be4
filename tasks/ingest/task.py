"""The ingest stage as a Prefect task."""

from pathlib import Path

from prefect import State, task
from prefect.runtime import task_run

from fairsay.tasks.calls.task import STAGE, finished
from fairsay.tasks.files.layout import Layout
from fairsay.tasks.ingest import stage
from fairsay.tasks.store.workspace import Workspace


def _name() -> str:
    return f"ingest {stage.corpus_name(task_run.parameters['workspace'], task_run.parameters['corpus'])}"


@task(task_run_name=_name, **STAGE)
def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout) -> State[None]:
    """Read a corpus into the workspace."""
    return finished(worked=stage.ingest(workspace, corpus, data, layout))
