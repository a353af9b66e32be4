"""The benchmark: ingest, then each model's stages, then the tables."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

from prefect.runtime import flow_run

from fairsay.checkers.checker import Checker
from fairsay.core.process import is_deployed
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import RunOptions
from fairsay.plan.predictions import count_matches
from fairsay.plan.repeats import end_fresh
from fairsay.plan.study import make_plan
from fairsay.store.calls.meter import Account
from fairsay.store.selection import Selection
from fairsay.tasks.ingest.splits import select
from fairsay.tasks.ingest.task import ingest
from fairsay.tasks.report import artifacts
from fairsay.tasks.report.saved import Saved
from fairsay.tasks.report.task import attach, if_stopped, publish, publish_partial
from fairsay.tasks.run.estimate import forecast
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.partial import drop_unfinished, from_stored_calls, snapshot
from fairsay.tasks.run.stages import run_checkers, without_models
from fairsay.tasks.run.state import Run, UnfinishedRunError
from fairsay.tasks.run.task import WITH_PREFECT
from fairsay.tasks.score import views

log = logging.getLogger(__name__)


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
        with _results_if_stopped(run, plan.checkers, selections), run.measuring(plan.checkers, selections):
            if options.predictions and selections:
                count_matches(options, selections)
            with run.continue_on_error():
                if expected := forecast(run.workspace, plan.checkers, selections):
                    log.info("%s", expected)
            scored = run_checkers(run, WITH_PREFECT, plan.checkers, selections, ingested)
            if not run.problems and not run.account.total("failed"):
                with run.continue_on_error(), run.workspace.guard():
                    results = partial(views.reading, run.workspace, run=run.id)
                    publish(results, _saved(run, plan.checkers, selections), run.account, wait_for=scored)
    end_fresh(options, plan.workspace)
    return run


def _saved(run: Run, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Saved:
    return Saved.of(run.workspace, checkers, selections, is_deployed(), views.definitions())


def _results_if_stopped(
    run: Run, checkers: Sequence[Checker], selections: Sequence[Selection]
) -> AbstractContextManager[None]:
    """If the block fails or is cancelled, publish why, and the scores of the replies that are stored."""

    def show(error: BaseException) -> None:
        if isinstance(error, UnfinishedRunError):
            is_public = all(corpus in catalogue() for corpus in run.options.corpora) and not run.options.collection
            attach([artifacts.failures(run.account, run.problems, with_excerpts=is_public)])
        _publish_paid_for(run, checkers, selections, is_hurried=not isinstance(error, Exception))

    return if_stopped(show)


def _publish_paid_for(
    run: Run, checkers: Sequence[Checker], selections: Sequence[Selection], *, is_hurried: bool
) -> None:
    if not run.account.in_all.calls and not run.account.total("reused"):
        return
    with snapshot(run.workspace) as workspace:
        run_checkers(Run(workspace, run.options, Account()), without_models(from_stored_calls), checkers, selections)
        drop_unfinished(workspace, checkers)
        results = partial(views.reading, workspace, run=run.id)
        publish_partial(results, _saved(run, checkers, selections), run.account, is_hurried=is_hurried)
