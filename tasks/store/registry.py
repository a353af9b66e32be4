"""The records of checkers."""

import json
from collections.abc import Iterable
from typing import Any

from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.steps import ENTAILMENT
from fairsay.tasks.store import rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import Workspace


def register(workspace: Workspace, checkers: Iterable[Checker]) -> None:
    for checker in checkers:
        if workspace.current("checkers", checker.id) is None:
            _put(workspace, "checkers", checker.id, definition(checker))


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
