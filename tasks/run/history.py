"""The record of each run, which the view `runs` shows."""

import json
import logging
import platform
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.core.errors import FairsayError, first_line
from fairsay.store import attempts
from fairsay.store.calls.meter import Account
from fairsay.store.selection import Selection
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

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
    """Record an attempt at a run as it starts and as it ends. The next command records the end of a killed one."""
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
    with workspace.guard():
        attempts.record_start(workspace, row)
    try:
        yield
        row |= {"status": "completed"}
    except BaseException as error:
        row |= {"status": "stopped", "problem": _problem(error)}
        raise
    finally:
        row |= {"calls_reused": account.total("reused"), "calls_failed": account.total("failed")}
        row |= {"ended_at": time.time(), "stages": json.dumps([asdict(tally) for tally in account.tallies])}
        try:
            with workspace.guard():
                attempts.record_end(workspace, row)
        except FairsayError as error:  # The results are safe, and the next command completes the record.
            log.warning("The end of this run could not be recorded. %s", error)


def _problem(error: BaseException) -> str:
    """Say why an attempt stopped. Prefect's signals have no message, and go by name as Prefect is not imported here."""
    signals = {"Pause": "It was suspended.", "TerminationSignal": "It was cancelled or terminated."}
    return str(error) if isinstance(error, FairsayError) else signals.get(type(error).__name__, first_line(error))


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
