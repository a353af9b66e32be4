"""How a stage shows in Prefect. The store decides what is cached: Prefect's own cache cannot see a deleted part."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import Any

import httpx
from prefect import State, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.runtime import task_run

from fairsay.core.vocabulary import Runner
from fairsay.models import backends
from fairsay.store.calls.jobs import Job
from fairsay.store.calls.meter import Account
from fairsay.store.calls.progress import Count, Progress
from fairsay.store.calls.run_jobs import run_jobs
from fairsay.store.workspace import Workspace
from fairsay.tasks.controls import finished, stoppable_task

PROGRESS_SECONDS = 2


def calling_task(name: str) -> Callable[..., State[None]]:
    """Make the task of a stage that calls a model."""

    @stoppable_task(name=name, task_run_name=_jobs_name)
    def stage(workspace: Workspace, jobs: Sequence[Job], account: Account, runner: Runner) -> State[None]:
        with progress_artifact(jobs[0].step.label) as progress:
            tallies = run_jobs(workspace, jobs, account, partial(backends.load, runner=runner), progress)
        return finished(worked=any(tally.made or tally.failed for tally in tallies))

    return stage


def _jobs_name() -> str:
    jobs: Sequence[Job] = task_run.parameters["jobs"]
    corpora = ", ".join(dict.fromkeys(job.selection.corpus for job in jobs))
    return f"{jobs[0].step.label} on {corpora}"


@contextmanager
def progress_artifact(label: str) -> Iterator[Progress]:
    """A live bar in the UI, sent from a thread of its own so that no call waits for Prefect's server."""
    counts: list[Count] = []
    over = Event()

    def publish() -> None:
        artifact: Any = None
        shown, ended = "", False
        while not ended:
            ended = over.wait(PROGRESS_SECONDS)
            if not counts or (ended and not artifact):  # A stage that is over at once needs no bar.
                continue
            text, percent = f"{label}: {counts[-1]}", 100 * counts[-1].done / counts[-1].total
            with suppress(httpx.HTTPError):  # A busy server gets it the next time.
                if not artifact:
                    artifact = create_progress_artifact(percent, description=text)
                    get_run_logger().info("%s. The run's artifacts have a live count.", text)
                elif text != shown:
                    update_progress_artifact(artifact, percent, text)
                shown = text

    with ThreadPoolExecutor(1) as pool:
        pool.submit(copy_context().run, publish)
        try:
            yield counts.append
        finally:
            over.set()
