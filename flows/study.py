"""The benchmark: ingest, then each model's stages, then the tables."""

from functools import partial

from prefect.runtime import flow_run

from fairsay.tasks.ingest.splits import select
from fairsay.tasks.ingest.task import ingest
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.predictions import count_matches
from fairsay.tasks.plan.repeats import end_fresh
from fairsay.tasks.plan.study import make_plan
from fairsay.tasks.report.task import publish
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.stages import run_checkers
from fairsay.tasks.run.state import Run
from fairsay.tasks.run.task import WITH_PREFECT
from fairsay.tasks.score import views


def _name() -> str:
    options = RunOptions.model_validate(flow_run.parameters["options"])
    return options.title


@fairsay_flow("study", _name)
def study(options: RunOptions = RunOptions()) -> Run:  # noqa: B008  Frozen, and the form shows its defaults.
    """Measure models on labelled corpora. Only calls that the workspace lacks are made, so a retry resumes."""
    plan = make_plan(options)
    options = plan.options
    views.connect(plan.workspace).close()  # So that other tools can open the file while the first run lasts.
    with Run.started(plan.workspace, str(flow_run.id), options) as run:
        ingested, selections = [], []
        for corpus, layout in plan.corpora.items():
            with run.continue_on_error():
                ingested.append(ingest(run.workspace, corpus, plan.data, layout, options.split))
                selections.append(select(run.workspace, corpus, options.split, options.limit))
        with run.recorded(plan.checkers, selections):
            if options.predictions:
                count_matches(options.predictions, selections)
            scored = run_checkers(run, WITH_PREFECT, plan.checkers, selections, ingested)
            with run.continue_on_error():
                publish(partial(views.reading, run.workspace, run=run.id), run.account, wait_for=scored)
    end_fresh(options, plan.workspace)
    return run
