"""Prefect's server as a child process, on loopback, with its database in the workspace.

It exits when its standard input closes, which happens even if the parent is killed.
"""

import gc
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from fairsay.core.errors import FairsayError
from fairsay.deployments.database import create_if_missing, database_file
from fairsay.store.workspace import Workspace

HOST = "127.0.0.1"
START_SECONDS = 180


def address(port: int) -> str:
    """Return the URL of the server on this port."""
    return f"http://{HOST}:{port}"


def is_healthy(port: int) -> bool:
    """Tell whether a Prefect server answers on this port."""
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/api/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def free_port(wanted: int = 0) -> int:
    """Return a free port: any, or the one that is wanted. Raise `OSError` if that is in use."""
    with socket.create_server((HOST, wanted)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    """A server process, which may still be starting."""

    port: int
    process: "subprocess.Popen[bytes]"
    log: Path

    def wait(self) -> None:
        """Wait until the server answers, or raise with the last line of its log."""
        deadline = time.monotonic() + START_SECONDS
        while not is_healthy(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                last = ["", *self.log.read_text(errors="replace").strip().splitlines()][-1]
                raise FairsayError(f"Prefect's server did not start: {last} (from {self.log})")
            time.sleep(0.05)


@contextmanager
def started(workspace: Workspace, port: int, *, ui: bool = False) -> Iterator[Server]:
    """Run a server for the length of the block.

    This does not wait for it to answer, so that the caller can import Prefect while the server does.
    """
    home = workspace.root / "prefect"
    home.mkdir(exist_ok=True)
    database = database_file(home)
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        "PREFECT_SERVER_MEMO_STORE_PATH": str(home / "memo_store.toml"),
        "PREFECT_SERVER_API_PORT": str(port),
        "PREFECT_SERVER_UI_ENABLED": str(ui),
        "PREFECT_SERVER_UI_V2_ENABLED": "false",  # The forms are made for the first, and tested in it.
        "PREFECT_SERVER_UI_API_URL": f"{address(port)}/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(ui),
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.3",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
        # By default any web page could call the API, and start runs on this machine.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"{address(port)},http://localhost:{port}",
    }
    arguments = [str(port), str(workspace.root), str(database), "ui" if ui else "runs"]
    command = [sys.executable, "-P", "-m", __name__, *arguments]
    with (home / "server.log").open("wb") as log:
        # In a separate session, Ctrl-C cannot stop it before it has recorded the run's last state.
        process = subprocess.Popen(
            command, env=os.environ | settings, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield Server(port, process, home / "server.log")
    finally:
        process.communicate()


def _serve(port: int, workspace: Workspace, database: Path, ui: bool) -> None:
    def exit_with_parent() -> None:
        sys.stdin.read()
        os._exit(0)  # SQLite loses no committed row, and a graceful stop takes seconds.

    threading.Thread(target=exit_with_parent, daemon=True).start()
    gc.disable()  # The start makes many objects and little garbage, and collecting would cost it a second.
    import asyncio

    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=not ui, final=True), HOST, port, log_level="error"))

    async def serve() -> None:
        with workspace.lock("prefect"):  # Two servers must not migrate one database at once.
            create_if_missing(database)
            serving = asyncio.create_task(server.serve())
            while not (server.started or serving.done()):
                await asyncio.sleep(0.05)
        gc.freeze()
        gc.enable()
        await serving

    asyncio.run(serve())


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Workspace(Path(sys.argv[2])), Path(sys.argv[3]), sys.argv[4] == "ui")
