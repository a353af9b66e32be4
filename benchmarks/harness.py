"""What the benchmarks of whole commands share."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from fairsay.deployments import server
from fairsay.store.workspace import Workspace
from tests.endpoint import Endpoint, completion, plausible

FAIRSAY = [sys.executable, "-m", "fairsay"]
LATENCY, CONNECTIONS = 0.05, 64
SENTENCE = "Comment {} says that the winters of recent years, taken together, have been milder than those before them."


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def measure(*command, **environment):
    """Of one process. Prefect's server is another, and its memory is not counted."""
    started = time.monotonic()
    with open("log.txt", "w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("log.txt").read_text()[-3000:])
    return Usage(time.monotonic() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


@contextmanager
def bench():
    """An empty working folder, and a loopback endpoint that takes 50 ms to answer."""

    async def answer(body):
        await asyncio.sleep(LATENCY)
        whole = completion(plausible(body), usage={"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60})
        whole["choices"][0]["index"] = 0
        return whole | {"id": "reply", "object": "chat.completion", "created": 0}

    endpoint = Endpoint(answer)
    endpoint.keep = False
    os.environ |= {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": "none"}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # It would time the compiler.
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            yield endpoint
    finally:
        endpoint.close()


@contextmanager
def prefect_server():
    """The environment in which a command uses it."""
    with server.started(Workspace.open("server"), port := server.free_port()) as prefect:
        prefect.wait()
        yield {"PREFECT_API_URL": f"{server.address(port)}/api"}
