"""Runs jobs, paying only for calls that the workspace lacks. Every stage that calls a model does this."""

from collections.abc import Callable, Sequence

from fairsay.core.backend import Generate
from fairsay.core.model import Model
from fairsay.store import database, journal
from fairsay.store.calls.cache import CallCache
from fairsay.store.calls.forecast import stand_ins
from fairsay.store.calls.jobs import Job
from fairsay.store.calls.meter import Account, Meter, Tally
from fairsay.store.calls.progress import Progress, progress_bar, warn_of_unreadable
from fairsay.store.workspace import Workspace


def run_jobs(
    workspace: Workspace,
    jobs: Sequence[Job],
    account: Account,
    load: Callable[[Model], Generate],
    progress: Progress | None = None,
) -> list[Tally]:
    """Make the uncached calls and store the results. `load` is called only when there is a call to make."""
    tallies = []
    for model, model_jobs in _by_model(jobs):
        tally = account.open(model.name, model_jobs[0].step.stage)
        tallies.append(tally)
        with (
            workspace.guard(),
            journal.turn(workspace, model.identity, model.name) as model_journal,
            database.scratch() as db,
        ):
            stale = [job for job in model_jobs if not job.is_done(workspace)]
            if stale:
                cache = CallCache(db, workspace, stale)
                meter = Meter(model, model_journal, account, tally)
                if total := cache.count("missing"):
                    tally.reused = cache.count("wanted") - total
                    generate = load(model)
                    with progress_bar(model_jobs[0].step.label, total, progress) as count_reply:
                        meter.ask(generate, cache.missing(), total, count_reply)
                    model_journal.seal()
                cache.publish(meter.failures)
                warn_of_unreadable(model, cache.unreadable())
            tally.reused = max(0, _calls_in(db, workspace, model_jobs) - tally.made - tally.failed)
    return tallies


def estimate_jobs(workspace: Workspace, jobs: Sequence[Job], account: Account) -> None:
    """Tally what `run_jobs` would do. Stand-in replies are left for later stages, so the workspace is a throwaway."""
    for model, model_jobs in _by_model(jobs):
        tally = account.open(model.name, model_jobs[0].step.stage)
        with workspace.guard(), database.scratch() as db:
            cache = CallCache(db, workspace, model_jobs)
            replies = stand_ins([workspace.call_store], model, cache.missing(), tally)
            cache.publish({"key": key, "outcome": "answered", "reply": reply} for key, reply in replies)
            tally.reused = cache.count("wanted") - tally.made


def _by_model(jobs: Sequence[Job]) -> list[tuple[Model, list[Job]]]:
    models = {job.step.model.identity: job.step.model for job in jobs}
    return [(model, [job for job in jobs if job.step.model.identity == key]) for key, model in models.items()]


def _calls_in(db: database.Connection, workspace: Workspace, jobs: Sequence[Job]) -> int:
    keys = " union all ".join(
        f"select call_keys[{len(job.step.chain)}] as key from {database.read(job.result(workspace).path)}"
        for job in jobs
    )
    return int(db.sql(f"select count(distinct key) from ({keys})").fetchall()[0][0])
