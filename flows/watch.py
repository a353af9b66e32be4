"""The scheduled rerun: the study and the audit for new or changed models, and the check for new or changed files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prefect import task
from prefect.runtime import flow_run
from prefect.states import Completed

from fairsay.checking.audit.audit import UnfinishedAuditError
from fairsay.core.errors import FairsayError, StoppedError
from fairsay.files.patterns import names_a_file
from fairsay.flows.audit import audit
from fairsay.flows.check_files import UncheckedFilesError, check_files
from fairsay.flows.study import study
from fairsay.models.config import config_path
from fairsay.plan.options import without_enter
from fairsay.store.calls.budget import Budget
from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import STAGE, stoppable_task
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.state import UnfinishedRunError, run_lock
from fairsay.tasks.watch import retry
from fairsay.tasks.watch.announce import News, announce, announce_checked, announce_drift, announce_failures
from fairsay.tasks.watch.discovery import Candidate, History, discover
from fairsay.tasks.watch.drift import Drift, find_drift
from fairsay.tasks.watch.files import CheckedFiles
from fairsay.tasks.watch.settings import WatchSettings

log = logging.getLogger(__name__)

find_new_models = task(task_run_name="find new models", **STAGE)(discover)
ask_again = stoppable_task(task_run_name="ask a sample again")(find_drift)


@fairsay_flow("watch", lambda: "watch for what is new")
def watch(workspace: str = "", data: str = "", models_file: str = "") -> Any:
    """Run the [watch] table of models.toml for the models and files that are new or changed.

    Args:
        workspace: The folder for results. Empty: FAIRSAY_WORKSPACE, or fairsay-workspace.
        data: A folder of corpus files. Empty: FAIRSAY_DATA, or download.
        models_file: Empty: FAIRSAY_MODELS, or models.toml.
    """
    workspace, data, models_file = map(without_enter, (workspace, data, models_file))
    store, config = Workspace.open(workspace), config_path(models_file)
    settings = WatchSettings.read(config)
    try:  # A file lock dies with its process. Prefect's concurrency slot can outlive a crash.
        lock = store.lock("watch").acquire(blocking=False)
    except TimeoutError:
        return Completed(name="Skipped", message="The last tick is still running.")
    with lock, run_lock(store, str(flow_run.id)):
        budget, news = Budget(settings.max_cost, retry.spent_earlier(store)), News(store)
        retry.number_anew(study, audit, check_files)
        files = _check_new_files(settings, budget, store, data, config)
        found = find_new_models(settings, store, data, config)
        drift = ask_again(found.done, settings, budget, str(flow_run.id)) if settings.drift_items else Drift()
        announce_drift(drift.changes)
        problems = found.problems + drift.problems
        if found.due or problems or news.models:
            news.note_leaders()
            problems = _run_each(found.due[: settings.max_models], budget, History(store), news) + problems
            announce(store, news, list(map(str, problems)), has_audit=settings.audit is not None)
    if problems := files.problems + problems:
        announce_failures(list(map(str, problems)))
        raise StoppedError.joined(problems)
    if found.due or news.models:
        return news.models
    if lines := [*files.summaries, *drift.changes.values()]:
        return Completed(message="\n".join(lines))
    nothing = f"No model {'or file ' if settings.check else ''}is new or changed."
    log.info(nothing)
    return Completed(name="Cached", message=nothing)


@dataclass
class _Files:
    """How a tick's files went."""

    summaries: list[str] = field(default_factory=list)
    problems: list[FairsayError] = field(default_factory=list)


def _check_new_files(
    settings: WatchSettings, budget: Budget, store: Workspace, data: str, config: Path | None
) -> _Files:
    """Check each file that is due, as a run of its own, until the tick's budget, if any, is spent."""
    result, history = _Files(), CheckedFiles(store)
    if not settings.check:
        return result
    places = {"workspace": str(store.root), "models_file": str(config), "data": data or settings.check.data}
    options = settings.check.model_copy(update=places)
    for due in history.due(options):
        if budget.is_used_up:
            break
        max_cost = min(filter(None, [options.max_cost, budget.remaining]), default=0)
        out = options.out if names_a_file(options.out) else f"{due.out.parent}/"
        one_file = {"file": str(due.path), "out": out, "max_cost": max_cost}
        try:
            [checked] = check_files(options.model_copy(update=one_file))
        except FairsayError as error:
            result.problems.append(error)
            if isinstance(error, UncheckedFilesError):
                budget.spend(error.cost)
        else:
            announce_checked(checked)  # First, so that a tick that is stopped in between loses no event.
            history.record(due)
            result.summaries.append(checked.summary)
            budget.spend(checked.account.cost)
    return result


def _run_each(candidates: Sequence[Candidate], budget: Budget, history: History, news: News) -> list[FairsayError]:
    """Run the study and the audit model by model until the budget, if any, is spent. Return the failures."""
    problems = []
    for candidate in candidates:
        if budget.is_used_up:
            break
        history.record(candidate, finished=False)
        try:
            if candidate.options:
                budget.spend(study(candidate.options.model_copy(update={"max_cost": budget.remaining})).account.cost)
            if candidate.audit:
                if budget.is_used_up:
                    break
                budget.spend(audit(candidate.audit.model_copy(update={"max_cost": budget.remaining})).account.cost)
        except FairsayError as error:
            problems.append(error.about(candidate.name))
            if isinstance(error, UnfinishedRunError):
                budget.spend(error.run.account.cost)
            elif isinstance(error, UnfinishedAuditError):
                budget.spend(error.audited.account.cost)
        else:
            news.add(candidate.name)
            history.record(candidate, finished=True)
    return problems
