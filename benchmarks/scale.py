"""Time and peak memory of whole commands at two sizes, against a loopback endpoint: `python -m benchmarks.scale`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from fairsay.deployments import server
from fairsay.tasks.store.workspace import Workspace
from tests.endpoint import Endpoint

SIZES = (10_000, 100_000)
SENTENCE = "Comment {} says that the winters of recent years, taken together, have been milder than those before them."


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and megabytes. Prefect's server is another process, and is not counted."""
    started = time.monotonic()
    command = [sys.executable, "-m", "fairsay", *map(str, arguments)]
    with open("log.txt", "w") as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("log.txt").read_text())
    return time.monotonic() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    endpoint, port = Endpoint(), server.free_port()
    endpoint.keep = False
    os.environ |= {"OPENAI_BASE_URL": endpoint.url, "PREFECT_API_URL": f"{server.address(port)}/api"}
    results = []
    with server.started(Workspace.open("server"), port) as prefect:
        prefect.wait()
        for size in SIZES:
            rows = (f'{n},"{SENTENCE.format(n)}",{("benign", "toxic")[n % 2]}\n' for n in range(size))
            Path("rows.csv").write_text("id,text,label\n" + "".join(rows))
            common = ["--model=openai:m", "--strategy=few-fp+few-cls", "--concurrency=64", f"--workspace=w{size}"]
            commands = {
                "check": ["check", "--file=rows.csv", "--out=out.csv", *common],
                "run": ["run", "--corpus=rows.csv", *common],
                "run, cached": ["run", "--corpus=rows.csv", *common],
                "table scores": ["table", "scores", common[-1]],
            }
            results += [(name, size, *measure(*command)) for name, command in commands.items()]
    endpoint.close()
    print(tabulate(sorted(results), ["command", "rows", "seconds", "MB"], floatfmt=".1f"))
    stored = sum(path.stat().st_size for path in Path(f"w{SIZES[-1]}").glob("*/*.parquet"))
    print(f"{stored / SIZES[-1]:.0f} bytes stored an item")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
