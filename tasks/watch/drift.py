"""Whether an endpoint's model has changed behind its name, found by asking a small fixed sample again."""

import uuid
from dataclasses import dataclass, field

from fairsay.checkers.checker import Checker
from fairsay.checkers.judge import judge_with_each
from fairsay.checking.cached import Work
from fairsay.core.errors import FairsayError
from fairsay.plan.repeats import with_facts
from fairsay.plan.study import make_plan
from fairsay.store import database
from fairsay.store.calls.budget import Budget
from fairsay.store.calls.stored import calls_of
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits
from fairsay.tasks.run.state import UnfinishedRunError
from fairsay.tasks.watch.discovery import Candidate
from fairsay.tasks.watch.settings import WatchSettings


@dataclass
class Drift:
    """What has changed, by model, and why any model could not be asked."""

    changes: dict[str, str] = field(default_factory=dict)
    problems: list[FairsayError] = field(default_factory=list)


def find_drift(candidates: list[Candidate], settings: WatchSettings, budget: Budget, tick_id: str) -> Drift:
    """Ask each endpoint's first strategy about the first items of the first corpus, within the tick's budget."""
    drift = Drift()
    for candidate in candidates:
        if budget.is_used_up:
            break
        try:
            # The run's id starts with the tick's, by which a retried tick finds what this cost.
            if change := _ask_again(candidate, settings, budget, f"{tick_id}-{uuid.uuid4().hex[:8]}"):
                drift.changes[candidate.name] = change
        except FairsayError as error:
            drift.problems.append(error.about(candidate.name))
            if isinstance(error, UnfinishedRunError):
                budget.spend(error.run.account.cost)
    return drift


def _ask_again(candidate: Candidate, settings: WatchSettings, budget: Budget, run_id: str) -> str | None:
    """Say how the model has changed, if it has."""
    assert candidate.options
    plan = make_plan(candidate.options)
    limit = min(settings.drift_items, plan.options.limit or settings.drift_items)
    selection = splits.select(plan.workspace, next(iter(plan.corpora)), plan.options.split, limit)
    earlier = next(
        (checker for checker in plan.checkers if checker.kind in selection.kinds and _is_hosted(checker)), None
    )
    if earlier is None:  # A local model's weights are part of its identity.
        return None
    items = [item for item in read_items(selection).values() if item.kind == earlier.kind]
    [today] = with_facts([earlier], fresh=uuid.uuid4().hex)
    options = plan.options.model_copy(update={"max_cost": budget.remaining})
    work = Work(options, items, [earlier, today], judge_with_each([earlier, today], items))
    budget.spend(work.run(run_id).account.cost)
    new_names = _served_by(plan.workspace, today) - _served_by(plan.workspace, earlier)
    changed = sum(before["robust"].verdict != after["robust"].verdict for before, after in work.result)
    if new_names or changed >= settings.drift_share * len(items):
        served = f", and the endpoint now names it {', '.join(sorted(new_names))}" if new_names else ""
        return (
            f"{candidate.name} seems to be another model under the same name: {changed} of {len(items)} verdicts "
            f"differ{served}. `fairsay run --fresh` measures it anew."
        )
    return None


def _is_hosted(checker: Checker) -> bool:
    return bool(checker.head.answer_form) and checker.chain[-1].model.spec.backend == "openai"


def _served_by(workspace: Workspace, checker: Checker) -> set[str]:
    calls = calls_of(checker.chain[-1].model, [workspace.private(), workspace])
    with database.connect() as db:
        return {name for (name,) in db.sql(f"select distinct served_by from {calls}").fetchall() if name}
