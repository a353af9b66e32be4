"""`run` and `ingest`: starting a study from outside Prefect, or estimating it."""

from collections.abc import Mapping
from typing import NamedTuple

from fairsay.core.errors import UsageError
from fairsay.deployments.session import prefect_api
from fairsay.files.layout import Layout
from fairsay.models import backends
from fairsay.plan.options import RunOptions
from fairsay.plan.sources import data_folder
from fairsay.plan.study import Plan, make_plan, planned
from fairsay.store.calls.meter import Account
from fairsay.store.selection import Selection
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits
from fairsay.tasks.run.estimate import estimate
from fairsay.tasks.run.state import Run


class Ingested(NamedTuple):
    """The corpora that could be read, and one error for those that could not."""

    selections: list[Selection]
    problem: UsageError | None


class Estimate(NamedTuple):
    """What a study would take, and why any corpus is not in it."""

    account: Account
    problem: UsageError | None


def run_study(options: RunOptions) -> Run:
    """Run the `study` flow. A mistake in the options is refused before Prefect starts."""
    with planned(options) as plan, prefect_api(plan.workspace, ["fairsay.flows.study", *_new_backends(plan)]):
        from fairsay.flows.study import study

        return study(options)


def _new_backends(plan: Plan) -> list[str]:
    """Name the modules for the models that have no stored call, and so are sure to be loaded. vLLM may be missing."""
    steps = (step for checker in plan.checkers for step in checker.steps)
    models = {step.model.identity: step.model for step in steps}.values()
    new = {backends.name_of(model) for model in models if not plan.workspace.parts("calls", f"{model.identity}-")}
    return [f"{backends.__name__}.{name}" for name in sorted(new - {"vllm"})]


def estimate_study(options: RunOptions) -> Estimate:
    """Count a study's calls, tokens and cost, without making a call."""
    plan = make_plan(options)
    ingested = ingest_all(plan.workspace, plan.corpora, plan.options)
    return Estimate(estimate(plan.workspace, plan.checkers, ingested.selections), ingested.problem)


def ingest_all(workspace: Workspace, corpora: Mapping[str, Layout], options: RunOptions) -> Ingested:
    """Read each corpus into the workspace. One that fails stops no other."""
    data, selections, errors = data_folder(options.data), [], []
    for corpus, layout in corpora.items():
        try:
            splits.ingest(workspace, corpus, data, layout, options.split)
            selections.append(splits.select(workspace, corpus, options.split, options.limit))
        except UsageError as error:
            errors.append(error)
    return Ingested(selections, UsageError.joined(errors) if errors else None)
