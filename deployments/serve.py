"""`fairsay ui`: the server, and a runner for the deployments."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from fairsay.core.errors import UsageError
from fairsay.deployments import server, session
from fairsay.deployments.abandoned import end_abandoned_runs
from fairsay.store.workspace import Workspace
from fairsay.tasks.watch.settings import WatchSettings

log = logging.getLogger(__name__)

FORM_SECONDS = 5


def serve(workspace: Workspace, data: Path | None, models_file: Path | None, port: int) -> None:
    """Serve the deployments until stopped, on the user's Prefect server if one is configured, or else on a new one."""
    # Each run is a child process. It inherits these paths and the API keys, which stay out of Prefect's records.
    paths = {"FAIRSAY_WORKSPACE": workspace.root, "FAIRSAY_DATA": data, "FAIRSAY_MODELS": models_file}
    os.environ.update({name: str(path) for name, path in paths.items() if path})
    if not Path("~/.prefect").expanduser().exists():  # There is no profile to read, and Prefect would make the folder.
        os.environ.setdefault("PREFECT_HOME", str(workspace.root / "prefect"))
    os.environ.setdefault("MPLCONFIGDIR", str(workspace.root / "prefect" / "matplotlib"))  # For its list of fonts.
    settings = WatchSettings.read(models_file) if WatchSettings.is_configured(models_file) else None
    log.info(f"`watch` runs at {settings.cron}." if settings else "No [watch] in models.toml, so nothing is scheduled.")
    with ExitStack() as stack:
        if session.configured_api():
            session.check_reachable()
        else:
            _start_server(stack, workspace, port)
        _serve_deployments(workspace, models_file, settings)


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
    end_abandoned_runs(workspace)
    stack.callback(end_abandoned_runs, workspace)


def _serve_deployments(workspace: Workspace, models_file: Path | None, settings: WatchSettings | None) -> None:
    from prefect.schedules import Cron
    from prefect.settings import get_current_settings

    from fairsay.deployments.forms import Forms
    from fairsay.deployments.runner import BackgroundRunner
    from fairsay.flows.audit import audit
    from fairsay.flows.check_files import check_files
    from fairsay.flows.study import study
    from fairsay.flows.train import train
    from fairsay.flows.watch import watch

    runner = BackgroundRunner()
    runner.add(watch, schedules=[Cron(settings.cron, timezone=settings.timezone)] if settings else [], paused=False)
    deployments = {flow.name: runner.add(flow) for flow in (study, check_files, audit, train)}
    forms = Forms(deployments, workspace, models_file)
    forms.refresh()
    with runner.running():
        print(f"{get_current_settings().ui_url}/deployments", flush=True)
        while not runner.has_ended(within=FORM_SECONDS):
            forms.refresh()
