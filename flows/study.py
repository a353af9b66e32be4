"""The DAG: ingest, then for each model its stages, entailment, parsing and scoring."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from fairsay.tasks.calls.jobs import jobs_for
from fairsay.tasks.classify.task import classify
from fairsay.tasks.generate.task import generate
from fairsay.tasks.ingest.stage import corpus_name, select
from fairsay.tasks.ingest.task import ingest
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.steps import CLASSIFIER, ENTAILMENT, GENERATION, RETRIEVAL
from fairsay.tasks.models import resident
from fairsay.tasks.parse.task import parse
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.study import make_plan
from fairsay.tasks.report.task import publish
from fairsay.tasks.retrieve.task import retrieve
from fairsay.tasks.run.state import Run
from fairsay.tasks.score import views
from fairsay.tasks.score.task import score
from fairsay.tasks.store.selection import Selection

# The stages of a group share one load of the model, which is freed before the next group.
_WRITING = {RETRIEVAL: retrieve} | dict.fromkeys(GENERATION, generate)
_JUDGING = dict.fromkeys((ENTAILMENT, CLASSIFIER), classify)


def _name() -> str:
    options = RunOptions.model_validate(flow_run.parameters["options"])
    return options.title


@flow(name="study", flow_run_name=_name, persist_result=False)
def study(options: RunOptions = RunOptions()) -> Run:  # noqa: B008  Frozen, and the form shows its defaults.
    """Measure models on labelled corpora. Only calls that the workspace lacks are made, so a retry resumes."""
    plan = make_plan(options)
    views.connect(plan.workspace).close()  # So that other tools can open the file while the first run lasts.
    with Run.started(plan.workspace, str(flow_run.id), options) as run:
        ingested, selections = [], []
        for corpus in plan.corpora:
            with run.continue_on_error():
                ingested.append(ingest(run.workspace, corpus, plan.data, options.layout))
                selections.append(select(run.workspace, corpus_name(run.workspace, corpus), options.limit))
        with run.recorded(plan.checkers, selections):
            scored = [
                run_checkers(run, model, checkers, selections, ingested) for model, checkers in plan.by_model().items()
            ]
            with run.continue_on_error():
                publish(partial(views.reading, run.workspace, run=run.id), run.account, wait_for=scored)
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
    for stages in (_WRITING, _JUDGING):
        with nullcontext() if keep_loaded else resident.released():
            for stage, task in stages.items():
                jobs = jobs_for(checkers, selections, stage)
                needs = {job.step.previous.stage for job in jobs if job.step.previous}
                if jobs and needs <= done.keys():
                    with run.continue_on_error():
                        earlier = [done[need] for need in needs] or list(after)
                        done[stage] = task(run.workspace, jobs, run.account, run.options.runner, wait_for=earlier)
    with run.continue_on_error():
        traces = parse(run.workspace, model, wait_for=list(done.values()))
        return score(run.workspace, model, wait_for=[traces])
    return None
