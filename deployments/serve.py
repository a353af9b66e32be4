"""`fairsay ui`: the server, and a runner for the deployments."""

import logging
import os
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

from fairsay.deployments import server, session
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.run.state import run_lock
from fairsay.tasks.store.workspace import Workspace
from fairsay.tasks.watch.settings import WatchSettings

log = logging.getLogger(__name__)

POLL_SECONDS = 2


def serve(workspace: Workspace, data: Path | None, models_file: Path | None, port: int) -> None:
    """Serve the deployments until stopped, on the user's Prefect server if one is configured, or else on a new one."""
    # Each run is a child process. It inherits these paths and the API keys, which stay out of Prefect's records.
    paths = {"FAIRSAY_WORKSPACE": workspace.root, "FAIRSAY_DATA": data, "FAIRSAY_MODELS": models_file}
    os.environ.update({name: str(path) for name, path in paths.items() if path})
    settings = WatchSettings.read(models_file) if WatchSettings.is_configured(models_file) else None
    log.info(f"`watch` runs at {settings.cron}." if settings else "No [watch] in models.toml, so nothing is scheduled.")
    with ExitStack() as stack:
        if session.configured_api():
            session.check_reachable()
        else:
            _start_server(stack, workspace, port)
        _serve_deployments(settings)


def _start_server(stack: ExitStack, workspace: Workspace, port: int) -> None:
    if running := session.running_ui(workspace):
        raise UsageError(f"This workspace's UI is already at {server.address(running)}.")
    try:
        server.free_port(port)
        stack.enter_context(workspace.lock("ui").acquire(timeout=2))
    except TimeoutError:
        raise UsageError("This workspace's UI is already starting.") from None
    except OSError:
        raise UsageError(f"Port {port} is in use. Name another with --port.") from None
    started = stack.enter_context(server.started(workspace, port, ui=True))
    session.ui_port_file(workspace).write_text(str(port))
    started.wait()
    stack.enter_context(session.using(port))
    _mark_killed_runs(workspace)


def _mark_killed_runs(workspace: Workspace) -> None:
    """Mark as Crashed the runs whose process is gone, which Prefect would show as Running for ever."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    running = FlowRunFilter.model_validate({"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=running):
            with suppress(TimeoutError), run_lock(workspace, str(run.id)).acquire(blocking=False):
                client.set_flow_run_state(run.id, Crashed(message="Its process was killed."), force=True)


def _serve_deployments(settings: WatchSettings | None) -> None:
    import asyncio

    from prefect.runner import Runner
    from prefect.schedules import Cron
    from prefect.settings import get_current_settings
    from prefect.types.entrypoint import EntrypointType

    from fairsay.flows.study import study
    from fairsay.flows.watch import watch

    # A file path as entry point would not be found from an installed wheel.
    common = {"entrypoint_type": EntrypointType.MODULE_PATH, "enforce_parameter_schema": False}
    schedules = [Cron(settings.cron, timezone=settings.timezone)] if settings else []
    runner = Runner(name="fairsay", query_seconds=POLL_SECONDS, prefetch_seconds=POLL_SECONDS)
    for flow, schedule in ((study, {}), (watch, {"schedules": schedules, "paused": False})):
        runner.add_deployment(flow.to_deployment(flow.name, **common, **schedule))  # type: ignore[arg-type]
    print(f"{get_current_settings().ui_url}/deployments", flush=True)
    warnings.filterwarnings("ignore", "coroutine 'Runner.astop'")  # Prefect fails to await it on SIGTERM.
    asyncio.run(runner.start())
