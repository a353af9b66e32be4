"""Asking again what the workspace has answers to: `repeats`, and `fresh`."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import GENERATION, Step
from fairsay.core.atomic import write_json
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace


def asked_again(checkers: list[Checker], options: RunOptions, workspace: Workspace) -> list[Checker]:
    """Return the checkers as a fresh measurement and with their repeats, where the options ask for those."""
    if not options.fresh and options.repeats < 2:
        return checkers
    if not any(step.stage in GENERATION for checker in checkers for step in checker.steps):
        raise UsageError(
            "--repeats and --fresh need a language model's strategy, and this run has none. Leave them out."
        )
    if options.fresh:
        checkers = with_facts(checkers, fresh=_fresh_since(options, workspace))
    repeats = [checker for number in range(2, options.repeats + 1) for checker in with_facts(checkers, repeat=number)]
    return list({checker.id: checker for checker in checkers + repeats}.values())


def with_facts(checkers: list[Checker], **facts: Any) -> list[Checker]:
    """Give each model that writes a further identity, under which no call is stored yet."""

    def change(step: Step) -> Step:
        model = replace(step.model, facts=step.model.facts | facts)
        return replace(step, model=model) if step.stage in GENERATION else step

    changed = {checker.id: checker.with_steps(change) for checker in checkers}
    return [
        replace(checker, ablation_of=changed[checker.ablation_of].id) if checker.ablation_of in changed else checker
        for checker in changed.values()
    ]


def now() -> str:
    """Return the time in UTC, as a fresh measurement is named."""
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")


def end_fresh(options: RunOptions, workspace: Workspace) -> None:
    """Note that a fresh measurement is whole, so that the same command starts another."""
    _pin(options, workspace).unlink(missing_ok=True)


def _fresh_since(options: RunOptions, workspace: Workspace) -> str:
    """The time is pinned until the run completes, so that the same command resumes."""
    pin = _pin(options, workspace)
    if not pin.exists():
        write_json(pin, now())
    return str(json.loads(pin.read_bytes()))


def _pin(options: RunOptions, workspace: Workspace) -> Path:
    asked = options.model_dump(exclude={"max_cost", "concurrency", "runner", "workspace", "data", "models_file"})
    return workspace.root / "pins" / f"fresh-{digest(asked)}.json"
