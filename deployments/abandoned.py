"""Runs and tasks whose process is gone, which Prefect would show as Running for ever."""

from fairsay.store import locks
from fairsay.store.workspace import PRIVATE, Workspace


def end_abandoned_runs(workspace: Workspace) -> None:
    """Mark as Crashed the runs whose process is gone, and end the tasks of every run that is not running."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
    from prefect.states import Cancelled, Crashed

    running = {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}, "name": None}}
    with get_client(sync_client=True) as client:
        alive = set()
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(running)):
            if _is_alive(workspace, str(run.id)):
                alive.add(run.id)
            else:
                client.set_flow_run_state(run.id, Crashed(message="Its process was killed."), force=True)
        for task in client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(running)):
            if task.flow_run_id not in alive:
                client.set_task_run_state(task.id, Cancelled(message="Its run was stopped."), force=True)


def _is_alive(workspace: Workspace, run_id: str) -> bool:
    """A run holds its lock for as long as it lives, and a check's is in `private/`."""
    roots = [root for root in (workspace.root, workspace.root / PRIVATE) if root.exists()]
    return not all(locks.remove_if_free(root, locks.RUN + run_id) for root in roots)
