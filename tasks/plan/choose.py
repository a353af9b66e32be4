"""Which checker judges which kind of item."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.method.model import Model, ModelSpec
from fairsay.tasks.method.steps import ENTAILMENT, RETRIEVAL, Step
from fairsay.tasks.models import identity
from fairsay.tasks.models.config import config_path, find_spec
from fairsay.tasks.plan.checkers import make_checkers, with_limits
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.store import database, rows
from fairsay.tasks.store.workspace import Workspace

DEFAULT_STRATEGIES = {"claim": "few-fp+few-cls", "pair": "analyze-and-summarize", "document": "doc-few-fp+zero-cls"}
_DEFINING = {"models", "strategies", "traces", "entail", "nli_model", "nli_form", "prompts"}


def from_options(options: RunOptions, kinds: Collection[str], workspace: Workspace) -> list[Checker]:
    """One for each kind of item that is there."""
    if len(options.models) > 1:
        raise UsageError("A text gets one verdict, so give one --model. `fairsay calibrate` combines several.")
    checkers = make_checkers(options, kinds, workspace) if options.strategies else []
    if missing := [DEFAULT_STRATEGIES[kind] for kind in kinds if all(c.last.kind != kind for c in checkers)]:
        checkers += make_checkers(options.model_copy(update={"strategies": missing}), kinds, workspace)
    entailed = {checker.strategy for checker in checkers if checker.head == ENTAILMENT}
    return one_a_kind([c for c in checkers if c.head == ENTAILMENT or c.strategy not in entailed])


def one_a_kind(checkers: list[Checker]) -> list[Checker]:
    if len({checker.last.kind for checker in checkers}) < len(checkers):
        raise UsageError(
            "A text gets one verdict, so give one checker or strategy a kind. `calibrate` combines several."
        )
    return checkers


def stored_definitions(workspace: Workspace, ids: Sequence[str]) -> list[dict[str, Any]]:
    with workspace.guard(), database.connect() as db:
        stored = {
            row["checker_id"]: row for row in rows.select(db, f"from {database.read(workspace.root / 'checkers')}")
        }
    found = []
    for given in ids:
        if len(matches := [row for id_, row in stored.items() if id_.startswith(given)]) != 1:
            raise unknown("checker", given, [*stored][:20] or ["none yet: `fairsay run` names them"])
        found += matches
    return found


def rebuild(definition: Mapping[str, Any], options: RunOptions, workspace: Workspace) -> Checker:
    """With its own wording and settings, whatever has become of the pack since."""
    if clashing := sorted(_DEFINING & {name for name in options.model_fields_set if getattr(options, name)}):
        raise UsageError(f"A checker fixes its own {', '.join(clashing)}. Leave them out.")
    step = None
    for stored in json.loads(definition["steps"]):
        settings = {name: value for name, value in stored.items() if name in Step.__dataclass_fields__}
        settings |= {"model": _model(stored, options, workspace), "prompt": tuple(map(tuple, stored["prompt"]))}
        step = Step(**settings, previous=step)
    assert step is not None
    return Checker(step, **{name: definition[name] for name in Checker.__dataclass_fields__ if name != "last"})


def _model(stored: Mapping[str, Any], options: RunOptions, workspace: Workspace) -> Model:
    """Today's settings for that name if they give the same model, as prices and ports change. Or else the stored."""
    name = stored["model"]
    if stored["stage"] == RETRIEVAL:
        return identity.collection(name, stored["facts"]["collection"], workspace)
    specs = [ModelSpec.model_validate(stored["spec"])]
    with suppress(UsageError):
        if (current := find_spec(name, config_path(options.models_file))).backend == "openai":
            specs.insert(0, current)
    for spec in specs:
        model = identity.resolve(name, spec, workspace, generative=stored["stage"].isdigit())
        if model.facts == stored["facts"]:
            return replace(model, spec=with_limits(name, model.spec, options))
    raise UsageError(f"{name} has changed since this checker was measured. Measure it again with `fairsay run`.")
