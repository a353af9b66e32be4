from pathlib import Path

from prefect import task
from prefect.states import State

from fairsay.tasks.ingest import stage
from fairsay.tasks.states import STAGE, finished
from fairsay.tasks.store.workspace import Workspace


@task(task_run_name=lambda parameters: f"ingest {stage.corpus_name(parameters['corpus'])}", **STAGE)
def ingest(workspace: Workspace, corpus: str, data: Path | None) -> State[None]:
    return finished(worked=stage.ingest(workspace, corpus, data))
