"""What a run would cost, found without loading a model or making a call."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import flatten

from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import STAGES
from fairsay.store import database, journal
from fairsay.store.calls.jobs import Job, jobs_for
from fairsay.store.calls.meter import Account
from fairsay.store.calls.run_jobs import estimate_jobs
from fairsay.store.selection import Selection
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.spans import spans_for

SAMPLE = 2000  # A forecast for more items is scaled up from about this many.


def estimate(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> Account:
    """Count the calls, tokens and cost. A checker that gets only some items is counted as if it got all."""
    journal.recover(workspace)
    account = Account()
    with workspace.throwaway() as throwaway:
        for jobs in _jobs_by_stage(workspace, checkers, selections):
            estimate_jobs(throwaway, jobs, account)
    return account


def forecast(workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]) -> str | None:
    """Say what a run will take, in a small part of its time. None if it has nothing left to do."""
    jobs = (job for of_stage in _jobs_by_stage(workspace, checkers, selections) for job in of_stage)
    if all(job.is_done(workspace) for job in jobs):
        return None
    with workspace.guard(), database.shared() as db:
        count = sum(db.sql(f"select count(*) {each.query}").fetchall()[0][0] for each in selections)
        if (step := count // SAMPLE) < 2:
            return estimate(workspace, checkers, selections).forecast
        drawn = [
            db.sql(f"select item_id {each.query} and hash(item_id) % {step} = 0").fetchall() for each in selections
        ]
    samples = [replace(each, item_ids=frozenset(flatten(ids))) for each, ids in zip(selections, drawn, strict=True)]
    account = estimate(workspace, checkers, samples)
    for tally in account.tallies:
        for name in ("made", "reused", "prompt_tokens", "completion_tokens", "cost"):
            setattr(tally, name, getattr(tally, name) and getattr(tally, name) * step)
    return f"About {account.forecast}"


def _jobs_by_stage(
    workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection]
) -> Iterator[list[Job]]:
    work = [found for checker in checkers for found in _leaves_with_items(workspace, checker, selections)]
    for stage in STAGES:
        yield list({job.group: job for leaf, items in work for job in jobs_for([leaf], items, stage)}.values())


def _leaves_with_items(
    workspace: Workspace, checker: Checker, selections: Sequence[Selection]
) -> Iterator[tuple[Checker, Sequence[Selection]]]:
    if checker.last:
        yield checker, selections
    for member in checker.members:
        items = spans_for(workspace, [checker], selections) if checker.unit else selections
        yield from _leaves_with_items(workspace, member, items)
