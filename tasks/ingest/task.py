from pathlib import Path

from prefect import task

from fairsay.tasks.ingest import stage
from fairsay.tasks.states import STAGE, finished
from fairsay.tasks.store.jobs import Selection
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name=lambda parameters: f"ingest {stage.corpus_name(parameters['corpus'])}", **STAGE)
def ingest(workspace: Workspace, corpus: str, data: Path | None, limit: int | None) -> Selection:
    worked = stage.ingest(workspace, corpus, data)
    return finished(stage.select(workspace, stage.corpus_name(corpus), limit), worked=worked)
