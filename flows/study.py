"""The DAG: ingest, then for each model its stages, entailment, parsing and scoring."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from fairsay.tasks.entail.task import entail
from fairsay.tasks.generate.task import generate
from fairsay.tasks.ingest.stage import corpus_name, select
from fairsay.tasks.ingest.task import ingest
from fairsay.tasks.method.checkers import ENTAILMENT, GENERATION, Checker
from fairsay.tasks.models import resident
from fairsay.tasks.options import RunOptions
from fairsay.tasks.parse.task import parse
from fairsay.tasks.plan import make_plan
from fairsay.tasks.publish import publish
from fairsay.tasks.run import Run
from fairsay.tasks.score.task import score
from fairsay.tasks.store.jobs import Selection, jobs_for


def _name() -> str:
    options = RunOptions.model_validate(flow_run.parameters["options"])
    return options.title


@flow(name="study", flow_run_name=_name, persist_result=False)
def study(options: RunOptions = RunOptions()) -> Run:  # noqa: B008  Frozen, and the form shows its defaults.
    """Measure models on labelled corpora. Only calls that the workspace lacks are made, so a retry resumes."""
    plan = make_plan(options)
    with Run.started(plan.workspace, str(flow_run.id), options) as run:
        ingested, selections = [], []
        for corpus in plan.corpora:
            with run.apart():
                ingested.append(ingest(run.workspace, corpus, plan.data, options.layout))
                selections.append(select(run.workspace, corpus_name(corpus), options.limit))
        with run.recorded(plan.checkers, selections):
            scored = [
                run_checkers(run, model, checkers, selections, ingested) for model, checkers in plan.by_model().items()
            ]
            with run.apart():
                publish(run, wait_for=scored)
    return run


def run_checkers(
    run: Run,
    model: str,
    checkers: Sequence[Checker],
    selections: Sequence[Selection],
    after: Sequence[Any],
    *,
    keep_loaded: bool = False,
) -> object:
    """One model's share of the DAG. What it finished is scored even if a later stage stops."""
    done: dict[str, Any] = {}
    released = nullcontext if keep_loaded else resident.released
    with run.apart(), released():
        for stage in GENERATION:
            if jobs := jobs_for(checkers, selections, stage):
                earlier = list(done.values())[-1:] or list(after)
                done[stage] = generate(run.workspace, jobs, run.account, run.options.runner, wait_for=earlier)
    if done and (jobs := jobs_for(checkers, selections, ENTAILMENT)):
        with run.apart(), released():
            done[ENTAILMENT] = entail(run.workspace, jobs, run.account, run.options.runner, wait_for=[done["1"]])
    with run.apart():
        traces = parse(run.workspace, model, wait_for=list(done.values()))
        return score(run.workspace, model, wait_for=[traces])
    return None
