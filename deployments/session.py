"""A Prefect API for a run from the command line or from Python: the user's own, `fairsay ui`'s, or a temporary one."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from fairsay.core.errors import UsageError
from fairsay.deployments import server
from fairsay.store.workspace import Workspace

FLUSH_SECONDS = 10
FLUSH_SECONDS_WHEN_STOPPED = 1.5


def ui_port_file(workspace: Workspace) -> Path:
    """Return the file in which `fairsay ui` writes its port."""
    return workspace.root / "prefect" / "ui-port"


def running_ui(workspace: Workspace) -> int | None:
    """Return the port of this workspace's `fairsay ui`, if that is running.

    Its lock dies with its process, and so shows that the port has not gone to another server since.
    """
    with suppress(TimeoutError), workspace.lock("ui").acquire(blocking=False):
        return None
    with suppress(OSError, ValueError):
        port = int(ui_port_file(workspace).read_text())
        return port if server.is_healthy(port) else None
    return None


def configured_api() -> str | None:
    """Return the API URL that the environment or a Prefect profile names, if any."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def using(port: int) -> Iterator[None]:
    """Point Prefect's client at the server on this port, for the length of the block."""
    from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: f"{server.address(port)}/api", PREFECT_UI_URL: server.address(port)}):
        yield


@contextmanager
def prefect_api(workspace: Workspace, imports: Iterable[str] = ()) -> Iterator[None]:
    """Give the block a Prefect API, and start a temporary server if there is no other.

    The modules in `imports`, which the block will need, are loaded while that server starts.
    """
    with ExitStack() as stack:
        port = temporary = None
        if not os.environ.get("PREFECT_API_URL"):
            port = running_ui(workspace)
            if not port:
                port = server.free_port()
                temporary = stack.enter_context(server.started(workspace, port))
        _quiet_console()
        if configured_api():
            stack.close()  # A profile names a server, so a temporary one is not needed after all.
            check_reachable()
        elif port:
            stack.enter_context(using(port))
            if temporary:
                for name in imports:
                    import_module(name)
                temporary.wait()
                stack.enter_context(_flushed_on_exit())
        yield


def _quiet_console() -> None:
    """Keep Prefect's log lines and tracebacks off the console. They still go to its UI."""
    import prefect.main  # noqa: F401  Sets up the handlers.

    if "PREFECT_LOGGING_LEVEL" not in os.environ:
        for name in ("", "prefect.flow_runs", "prefect.task_runs"):
            for handler in logging.getLogger(name).handlers:
                if type(handler).__name__ == "PrefectConsoleHandler":
                    handler.setLevel(logging.CRITICAL + 1)


def check_reachable() -> None:
    """Raise a `UsageError` unless the configured server answers."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise UsageError(f"The Prefect server at {client.api_url.host} does not answer. Check PREFECT_API_URL.")


@contextmanager
def _flushed_on_exit() -> Iterator[None]:
    """Wait, after the block, for task states and logs, which travel in the background to the temporary server."""
    since = datetime.now(UTC)
    timeout = FLUSH_SECONDS_WHEN_STOPPED
    try:
        yield
        timeout = FLUSH_SECONDS
    except Exception:
        timeout = FLUSH_SECONDS
        raise
    finally:
        _flush_records(since, time.monotonic() + timeout)


def _flush_records(since: datetime, deadline: float) -> None:
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import TaskRunFilter
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    with suppress(Exception), get_client(sync_client=True) as client:  # The results are safe whatever happens here.
        for worker in (EventsWorker, APILogWorker):
            worker.drain_all(timeout=max(0.1, deadline - time.monotonic()))
        recent = TaskRunFilter.model_validate({"start_time": {"after_": since}})
        seen = None
        while time.monotonic() < deadline:
            states = {run.id: run.state for run in client.read_task_runs(task_run_filter=recent)}
            if states.keys() == seen and all(state and state.is_final() for state in states.values()):
                return
            seen = set(states)
            time.sleep(0.3)
