"""A tick that is retried or resumed. It goes on with what is still due, within what is left of its budget."""

import time
from typing import Any

from prefect import Flow, Task, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext

from fairsay.store import attempts
from fairsay.store.workspace import Workspace

PAGE = 200  # Prefect's server returns no more at once.


def spent_earlier(workspace: Workspace) -> float:
    """Return what this tick's earlier attempts have spent, in their studies and checks and on drift."""
    context = FlowRunContext.get()
    if not (context and context.flow_run):
        return 0
    tick = str(context.flow_run.id)
    of_tick = FlowRunFilter.model_validate({"parent_flow_run_id": {"any_": [tick]}})
    run_ids: list[str] = []
    with get_client(sync_client=True) as client:
        while page := client.read_flow_runs(flow_run_filter=of_tick, limit=PAGE, offset=len(run_ids)):
            run_ids += [str(run.id) for run in page]
    spent = 0.0
    for store in (workspace, workspace.private()):
        with store.guard():
            attempts.recover(store)
            spent += attempts.spending_of(store, tick, *run_ids).cost or 0
    return spent


def number_anew(*flows: Flow[..., Any]) -> None:
    """Keep this attempt's runs of these flows apart from those of earlier attempts.

    Prefect knows a subflow by its place in the order of calls. It would take the first model that is still due for
    the first of the last attempt, which has completed, and skip it. Its `run_count` counts no Resume, so the time
    numbers them.
    """
    if context := FlowRunContext.get():
        for flow in flows:
            context.task_run_dynamic_keys[Task(flow.fn).task_key] = time.time_ns()
