"""The records of checkers and runs."""

import json
import platform
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import FairsayError, first_line
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.steps import ENTAILMENT
from fairsay.tasks.store import rows
from fairsay.tasks.store.jobs import Selection
from fairsay.tasks.store.meter import Account
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import Workspace

_PACKAGES = ("fairsay", "prefect", "duckdb", "pyarrow", "openai", "transformers", "torch", "vllm", "datasets")


def register(workspace: Workspace, checkers: Iterable[Checker]) -> None:
    for checker in checkers:
        if workspace.current("checkers", checker.id) is None:
            _put(workspace, "checkers", checker.id, definition(checker))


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
    _put(workspace, "runs", account.run_id, row)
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
            _put(workspace, "runs", account.run_id, row)


def _put(workspace: Workspace, dataset: str, group: str, row: rows.Row) -> None:
    with workspace.guard(), workspace.publish(dataset, group, "record") as draft:
        rows.write(draft, SCHEMAS[dataset], [row])


def definition(checker: Checker) -> dict[str, Any]:
    """A row of `checkers`, with all that is needed to build the checker again."""
    chain = checker.last.chain
    first = next((step for step in chain if step.max_tokens), chain[0])
    return {
        "checker_id": checker.id,
        **{
            name: getattr(checker, name)
            for name in ("model", "strategy", "head", "answer", "pack", "grounded", "ablation_of")
        },
        **{name: getattr(first, name) for name in ("kind", "traces", "temperature", "max_tokens")},
        "wording": digest([step.prompt for step in chain], length=6),
        "identity": digest([step.model.identity for step in chain], length=6),
        "nli_model": checker.last.model.name if checker.last.stage == ENTAILMENT else None,
        "last_step": checker.last.id,
        "steps": json.dumps([step.as_data() for step in chain]),
        "exemplars": checker.exemplars,
    }


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
