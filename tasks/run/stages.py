"""The order of a study's stages.

classifiers > features > retrieval > stage 1 > stage 2 > stage 3 > entailment > parse > score
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fairsay.checkers.checker import Checker
from fairsay.checkers.judgement import Judgement
from fairsay.checkers.strategies.steps import CLASSIFIER, ENTAILMENT, FEATURES, GENERATION, RETRIEVAL, STAGES
from fairsay.models import resident
from fairsay.store.calls.jobs import jobs_for
from fairsay.store.selection import Selection
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.spans import spans_for
from fairsay.tasks.parse.stage import parse
from fairsay.tasks.run.state import Run
from fairsay.tasks.score.judgements import judgements
from fairsay.tasks.score.stage import score

# It also takes `wait_for`: the earlier stages' results, from which Prefect draws its graph.
Stage = Callable[..., object]

# The stages of a group share one load of their model.
_GROUPS = ((CLASSIFIER, FEATURES), (RETRIEVAL, *GENERATION), (ENTAILMENT,))


class Stages(NamedTuple):
    """What runs each stage: plain functions, or Prefect's tasks."""

    calling: Mapping[str, Stage]  # Those that call a model, by the `stage` of a step.
    parse: Stage
    score: Stage


def run_checkers(
    run: Run, stages: Stages, checkers: Sequence[Checker], selections: Sequence[Selection], after: Sequence[object] = ()
) -> list[object]:
    """Take the items through the checkers, one model at a time. Then come those that get only some items, or spans.

    A failure is kept in `run`, and stops no other model. Returns the results of the scoring stages.
    """
    parts = [part for checker in checkers for part in _asked_about_every_item(checker)]
    scored = []
    for model in dict.fromkeys(part.model for part in parts if part.last):
        chains = [part for part in parts if part.last and part.model == model]
        scored.append(_run_model(run, stages, model, chains, selections, after))
    for unit in dict.fromkeys(part.unit for part in parts if part.unit):
        with run.continue_on_error():
            members = [part.members[0] for part in parts if part.unit == unit]
            spans = spans_for(run.workspace, [part for part in parts if part.unit == unit], selections)
            scored += run_checkers(run, stages, members, spans, after)
    for part in parts:
        if part.head.passes_on_some:
            with run.continue_on_error():
                first, second = part.members
                passed = [
                    _items_where(part.head.passes_on, run.workspace, first, selection) for selection in selections
                ]
                if passed := [selection for selection in passed if selection.item_ids]:
                    scored += run_checkers(run, stages, [second], passed, scored)
    return scored


def _run_model(
    run: Run,
    stages: Stages,
    model: str,
    checkers: Sequence[Checker],
    selections: Sequence[Selection],
    after: Sequence[object],
) -> object:
    """Run one model's stages. What they finished is scored even if a later one stops."""
    done: dict[str, object] = {}
    for group in _GROUPS:
        with resident.released():
            for stage in group:
                jobs = jobs_for(checkers, selections, stage)
                needs = {job.step.previous.stage for job in jobs if job.step.previous}
                if jobs and needs <= done.keys():
                    with run.continue_on_error():
                        earlier = [done[need] for need in needs] or list(after)
                        call = stages.calling[stage]
                        done[stage] = call(run.workspace, jobs, run.account, run.options.runner, wait_for=earlier)
    with run.continue_on_error():
        traces = stages.parse(run.workspace, model, wait_for=list(done.values()))
        return stages.score(run.workspace, model, wait_for=[traces])
    return None


def _asked_about_every_item(checker: Checker) -> Iterator[Checker]:
    """Yield a checker after its members at every depth, less those that get only some items, or their spans."""
    if not checker.unit:
        for member in checker.members[:1] if checker.head.passes_on_some else checker.members:
            yield from _asked_about_every_item(member)
    yield checker


def _items_where(
    is_wanted: Callable[[Judgement], bool], workspace: Workspace, checker: Checker, selection: Selection
) -> Selection:
    judged = judgements(workspace, checker.id, selection)
    return replace(selection, item_ids=frozenset(item_id for item_id, found in judged if is_wanted(found["robust"])))


def without_models(from_stored_calls: Stage) -> Stages:
    """Return the stages as plain functions, with this one in place of each that calls a model."""
    return Stages(
        calling=dict.fromkeys(STAGES, from_stored_calls),
        parse=lambda workspace, model, wait_for: parse(workspace),
        score=lambda workspace, model, wait_for: score(workspace),
    )
