"""The record of each run, which the view `runs` shows."""

import json
import platform
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import FairsayError, first_line
from fairsay.tasks.store import rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.selection import Selection
from fairsay.tasks.store.workspace import Workspace

_PACKAGES = ("fairsay", "prefect", "duckdb", "pyarrow", "openai", "transformers", "torch", "vllm", "datasets")


@contextmanager
def recorded_run(
    workspace: Workspace,
    account: Account,
    name: str,
    parameters: Mapping[str, Any],
    checkers: Iterable[Checker],
    selections: Sequence[Selection],
) -> Iterator[None]:
    """Record a run as it starts and as it ends. One that was killed stays `started`."""
    row = {
        "run_id": account.run_id,
        "name": name,
        "status": "started",
        "parameters": json.dumps(parameters),
        "versions": json.dumps(_versions()),
        "started_at": time.time(),
        "checker_ids": [checker.id for checker in checkers],
        "selection": [{"corpus": s.corpus, "version": s.version, "item_limit": s.limit} for s in selections],
    }
    _save(workspace, row)
    try:
        yield
        row |= {"status": "completed"}
    except BaseException as error:
        row |= {"status": "stopped", "problem": str(error) if isinstance(error, FairsayError) else first_line(error)}
        raise
    finally:
        row |= {f"calls_{name}": account.total(name) for name in ("made", "reused", "failed")}
        row |= {"ended_at": time.time(), "cost": account.cost, "stages": json.dumps([*map(asdict, account.tallies)])}
        with suppress(FairsayError):  # A full disk has stopped the run already, and says so itself.
            _save(workspace, row)


def _save(workspace: Workspace, row: rows.Row) -> None:
    with workspace.guard(), workspace.publish("runs", row["run_id"], "record") as draft:
        rows.write(draft, SCHEMAS["runs"], [row])


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
