"""Attaches a run's results to it in Prefect's UI."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import UUID

import httpx
from prefect import get_client, task
from prefect.artifacts import create_image_artifact, create_markdown_artifact
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from fairsay.core.atomic import atomically
from fairsay.core.errors import first_line
from fairsay.core.process import is_deployed
from fairsay.store.calls.meter import Account
from fairsay.store.database import Connection
from fairsay.tasks.controls import STAGE
from fairsay.tasks.report import artifacts
from fairsay.tasks.report.artifacts import Artifact
from fairsay.tasks.report.saved import Saved

log = logging.getLogger(__name__)

NEWS = "what-changed"
DELETE_TRIES = 30

OpenResults = Callable[[], AbstractContextManager[Connection]]


@task(task_run_name="publish", **STAGE)
def publish(open_results: OpenResults, saved: Saved, account: Account) -> None:
    """Attach a finished run's tables, figures and costs. `open_results` connects to the views of that run."""
    report = saved.path.with_suffix(".html")
    found = saved.read()
    if found is None or (is_deployed() and not report.exists()):
        with open_results() as connection:
            found = artifacts.tables_of(connection) + artifacts.figures_of(connection, always_draw=is_deployed())
            if is_deployed():
                _write_report(connection, report, is_partial=False)
        saved.write(found)
    attach([*found, artifacts.summary(account, saved.workspace, report if is_deployed() else None)])


def publish_partial(open_results: OpenResults, saved: Saved, account: Account, *, is_hurried: bool) -> None:
    """Attach what a stopped run paid for. It is no task, as a process that is told to end may not get to finish it."""
    report = saved.path.with_suffix(".partial.html") if is_deployed() and not is_hurried else None
    with open_results() as connection:
        found = artifacts.tables_of(connection)
        if not is_hurried:
            found += artifacts.figures_of(connection, always_draw=is_deployed())
        if report:
            _write_report(connection, report, is_partial=True)
    attach([*(artifact.marked_partial() for artifact in found), artifacts.summary(account, saved.workspace, report)])


def attach(found: Iterable[Artifact]) -> None:
    """Create each artifact on the current run, in place of those of its earlier attempts."""
    _remove_earlier_attempts()
    for artifact in found:
        create = create_image_artifact if artifact.is_image else create_markdown_artifact
        create(artifact.content, artifact.key, artifact.description)


@contextmanager
def if_stopped(show: Callable[[BaseException], object]) -> Iterator[None]:
    """If the block fails, or is cancelled or suspended, have `show` attach what there is. Ctrl-C stops at once."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or is_deployed():
            try:
                show(error)
            except Exception as second_error:  # It must not hide why the run stopped.
                log.warning("The partial results could not be shown. %s", first_line(second_error))
        raise


def _remove_earlier_attempts() -> None:
    """After Retry or Resume, their partial tables and bars would stand above this attempt's. News stays true."""
    context = FlowRunContext.get()
    if context and (run := context.flow_run) and run.state and run.start_time != run.state.timestamp:
        of_run = ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
        with get_client(sync_client=True) as client:
            for artifact in client.read_artifacts(artifact_filter=of_run):
                if artifact.created and artifact.created < run.state.timestamp and artifact.key != NEWS:
                    _delete(client, artifact.id)


def _delete(client: SyncPrefectClient, artifact_id: UUID) -> None:
    """Delete an artifact. Any other write makes SQLite refuse, and Prefect's own retries would then wait a minute."""
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        for _ in range(DELETE_TRIES):
            with suppress(httpx.HTTPError):
                with suppress(ObjectNotFound):
                    client.delete_artifact(artifact_id)
                return
            time.sleep(0.1)
    log.warning("An artifact of an earlier attempt could not be removed.")


def _write_report(connection: Connection, path: Path, *, is_partial: bool) -> None:
    from fairsay.tasks.report import html  # A run from the command line ends sooner without it.

    with atomically(path) as draft:
        draft.write_bytes(html.render(connection, "paper", is_partial=is_partial).encode())
