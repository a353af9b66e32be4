"""Starting a study from outside Prefect, or sizing it up."""

from collections.abc import Sequence
from pathlib import Path

from fairsay.deployments.session import prefect_api
from fairsay.tasks.calls.meter import Account
from fairsay.tasks.files.layout import Layout
from fairsay.tasks.ingest import stage
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.plan.estimate import estimate
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.study import make_plan
from fairsay.tasks.run.state import Run
from fairsay.tasks.store.selection import Selection
from fairsay.tasks.store.workspace import Workspace


def run_study(options: RunOptions) -> Run:
    plan = make_plan(options)  # A mistake is refused before Prefect starts.
    with prefect_api(plan.workspace):
        from fairsay.flows.study import study

        return study(options)


def estimate_study(options: RunOptions) -> tuple[Account, list[str]]:
    """The estimate, and why any corpus is not in it."""
    plan = make_plan(options)
    selections, problems = ingest_all(plan.workspace, plan.corpora, plan.data, options.layout, options.limit)
    return estimate(plan.workspace, plan.checkers, selections), problems


def ingest_all(
    workspace: Workspace, corpora: Sequence[str], data: Path | None, layout: Layout, limit: int = 0
) -> tuple[list[Selection], list[str]]:
    selections, problems = [], []
    for corpus in corpora:
        try:
            stage.ingest(workspace, corpus, data, layout)
            selections.append(stage.select(workspace, stage.corpus_name(workspace, corpus), limit))
        except UsageError as error:
            problems.append(str(error))
    return selections, problems
