"""The scheduled rerun: the configured study, for the models that are new or changed."""

import logging
from collections.abc import Sequence
from typing import Any

from prefect import task
from prefect.runtime import flow_run
from prefect.states import Completed

from fairsay.flows.study import study
from fairsay.tasks.calls.task import STAGE
from fairsay.tasks.method.errors import FairsayError, StoppedError
from fairsay.tasks.models.config import config_path
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.state import UnfinishedRunError, run_lock
from fairsay.tasks.store.workspace import Workspace
from fairsay.tasks.watch.announce import announce, announce_drift, leaders
from fairsay.tasks.watch.discovery import Candidate, History, discover
from fairsay.tasks.watch.drift import Drift, find_drift
from fairsay.tasks.watch.settings import WatchSettings

log = logging.getLogger(__name__)

find_new_models = task(task_run_name="find new models", **STAGE)(discover)
ask_again = task(task_run_name="ask a sample again", **STAGE)(find_drift)


@fairsay_flow("watch", lambda: "watch for what is new")
def watch(workspace: str = "", data: str = "", models_file: str = "") -> Any:
    """Run the study in the [watch] table of models.toml for the models that are new or changed.

    Args:
        workspace: The folder for results. Empty: FAIRSAY_WORKSPACE, or fairsay-workspace.
        data: A folder of corpus files. Empty: FAIRSAY_DATA, or download.
        models_file: Empty: FAIRSAY_MODELS, or models.toml.
    """
    store, config = Workspace.open(workspace), config_path(models_file)
    settings = WatchSettings.read(config)
    try:  # A file lock dies with its process. Prefect's concurrency slot can outlive a crash.
        lock = store.lock("watch").acquire(blocking=False)
    except TimeoutError:
        return Completed(name="Skipped", message="The last tick is still running.")
    with lock, run_lock(store, str(flow_run.id)):
        found = find_new_models(settings, store, data, config)
        drift = ask_again(found.done, settings) if settings.drift_items else Drift()
        announce_drift(drift.changes)
        found.problems += drift.problems
        if not found.due and not found.problems:
            if drift.changes:
                return Completed(message="\n".join(drift.changes.values()))
            log.info("No model is new or changed.")
            return Completed(name="Cached", message="No model is new or changed.")
        before = leaders(store)
        finished, problems = _run_each(found.due[: settings.max_models], settings.max_cost, drift.cost, History(store))
        problems += found.problems
        announce(store, before, finished, problems)
    if problems:
        raise StoppedError("\n".join(problems))
    return finished


def _run_each(
    candidates: Sequence[Candidate], budget: float, spent: float, history: History
) -> tuple[list[str], list[str]]:
    """Run the study model by model until the budget, if any, is spent. Return the finished and the failures."""
    finished, problems = [], []
    for candidate in candidates:
        if budget and spent >= budget:
            break
        history.record(candidate, finished=False)
        remaining = budget - spent if budget else 0
        try:
            run = study(candidate.options.model_copy(update={"max_cost": remaining}))
        except FairsayError as error:
            problems.append(f"{candidate.name}: {error}")
            if isinstance(error, UnfinishedRunError):
                spent += error.run.account.cost or 0
        else:
            history.record(candidate, finished=True)
            finished.append(candidate.name)
            spent += run.account.cost or 0
    return finished, problems
