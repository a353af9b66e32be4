"""An exported file into a workspace. It is only data: the results are rebuilt from its calls, with no model."""

import logging
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import STAGES
from fairsay.core.errors import UsageError, first_line
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import RunOptions
from fairsay.store import archive, database, journal, locks, registry, rows
from fairsay.store.calls.cache import CallCache
from fairsay.store.calls.jobs import Job
from fairsay.store.calls.meter import Account
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.database import Connection, literal, read
from fairsay.store.parts import LOG
from fairsay.store.selection import IMPORTED, corpus_group
from fairsay.store.workspace import Workspace
from fairsay.tasks.run.stages import run_checkers, without_models
from fairsay.tasks.run.state import Run, UnfinishedRunError

log = logging.getLogger(__name__)

MOST_TRACES = 1000
_AS_IN_THE_VIEWS = (
    "select max(hash(parameters::json, versions::json, stages::json[], to_timestamp(started_at))) from runs",
    "select max(hash(request::json, choices::json, to_timestamp(made_at))) from calls",
)


class Imported(NamedTuple):
    """What was new to the workspace. A conflict is a call that has one reply here and another in the file."""

    runs: int
    calls: int
    conflicts: int
    licences: dict[str, str]


def import_runs(workspace: Workspace, path: Path) -> Imported:
    """Merge a file's runs with those of the workspace. Doing it again changes nothing."""
    with (
        Run.started(workspace, str(uuid.uuid4()), RunOptions()) as run,
        workspace.lock("import"),
        workspace.throwaway() as unpacked,
        database.scratch() as db,
    ):
        manifest = archive.unpack(path, unpacked.root)
        try:
            checkers = _checked_contents(db, unpacked.root)
            new_versions = _new_versions(db, workspace)
        except (duckdb.Error, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{path} is not a whole file from `fairsay export`: {first_line(error)[:200]}") from None
        for corpus, version in new_versions:
            with workspace.publish("items", corpus_group(corpus), IMPORTED) as draft:
                database.copy(
                    db, f"from items where corpus = {literal(corpus)} and version = {literal(version)}", draft
                )
        calls, conflicts = _merge_calls(db, workspace)
        registry.register(workspace, checkers)
        runs = _merge_runs(db, workspace)
        # The earlier of two replies counts, so a conflict may change the results of this workspace's own runs too.
        rebuilt = f"from {workspace.table('runs')}" if conflicts else "from runs"
        _rebuild(run, db.sql(f"select distinct checker_ids, selection from ({rebuilt})").fetchall(), manifest)
        if run.problems:
            raise UnfinishedRunError(run)
    return Imported(runs, calls, conflicts, manifest.licences)


def _checked_contents(db: Connection, folder: Path) -> list[Checker]:
    """Read every value once as the views will, and refuse names that could lead out of the workspace."""
    for dataset in archive.DATASETS:
        db.execute(f"create view {dataset} as from {read(archive.table(folder, dataset))}")
        db.sql(f"select max(hash(columns(*))) from {dataset}").fetchall()
    for query in _AS_IN_THE_VIEWS:
        db.sql(query).fetchall()
    for (identity,) in db.sql("select distinct identity from calls").fetchall():
        if not re.fullmatch("[0-9a-f]{16}", identity):
            raise ValueError("a model's identity is no hash")
    checkers = []
    for row in rows.select(db, "from checkers"):
        checker = CheckerRecord.from_row(row).shareable().build(StepRecord.stand_in)
        is_sound = all(step.stage in STAGES and step.traces <= MOST_TRACES for step in checker.steps)
        if checker.id != row["checker_id"] or not is_sound:
            raise ValueError("a checker's settings are not those of its id")
        checkers.append(checker)
    return checkers


def _new_versions(db: Connection, workspace: Workspace) -> list[tuple[str, str]]:
    """List the versions of corpora to store, oldest first. A corpus of one name with other items is refused."""
    versions = db.sql("""
        select chosen.corpus, chosen.version from (select started_at, unnest(selection) as chosen from runs)
        where (chosen.corpus, chosen.version) in (select (corpus, version) from items)
        group by all order by max(started_at)
    """).fetchall()
    stored = set(db.sql(f"select distinct corpus, version from {read(workspace.root / 'items')}").fetchall())
    here = {corpus for corpus, _ in stored}
    for corpus, version in dict(versions).items():
        if corpus in here and (corpus, version) not in stored:
            cause = (
                "from another copy of its files" if corpus.partition(":")[0] in catalogue() else "under the same name"
            )
            raise UsageError(
                f"Conflict: this workspace has other items or labels for {corpus}, {cause}. Nothing was imported. "
                "Import into a new workspace, or erase that corpus here."
            )
    return [(corpus, version) for corpus, version in versions if corpus not in here]


def _merge_calls(db: Connection, workspace: Workspace) -> tuple[int, int]:
    """Store the calls that are new, and return their number and that of conflicts. Both sides' calls were paid for."""
    db.execute(f"create view our_calls as from {workspace.table('calls')}")
    db.execute("create table new_calls as from calls anti join our_calls using (key, made_at)")
    [(conflicts,)] = db.sql("""
        select count(distinct key) from new_calls join our_calls using (key)
        where (new_calls.reply, new_calls.outcome) is distinct from (our_calls.reply, our_calls.outcome)
    """).fetchall()
    counts = db.sql("select identity, any_value(model), count(*) from new_calls group by all").fetchall()
    for identity, model, _ in counts:
        with (
            journal.turn(workspace, identity, model),
            workspace.publish("calls", f"{identity}-{LOG}", uuid.uuid4().hex) as draft,
        ):
            database.copy(db, f"from new_calls where identity = {literal(identity)}", draft)
    return sum(count for *_, count in counts), conflicts


def _merge_runs(db: Connection, workspace: Workspace) -> int:
    db.execute(
        f"create table new_runs as from runs anti join {workspace.table('runs')} using (run_id, started_at, status)"
    )
    [(count,)] = db.sql("select count(distinct run_id) from new_runs").fetchall()
    if count:
        with workspace.lock(locks.HISTORY), workspace.publish("runs", LOG, IMPORTED) as draft:
            database.copy(db, "from new_runs", draft)
    return int(count)


def _rebuild(run: Run, work: Sequence[tuple[list[str], list[dict[str, object]]]], manifest: archive.Manifest) -> None:
    """Take the runs through the stages again, with the call cache alone."""
    finished = set(manifest.finished_jobs)
    too_long = [{"key": key, "outcome": "too_long"} for key in manifest.too_long]

    def from_cache(workspace: Workspace, jobs: Sequence[Job], account: Account, runner: str, wait_for: object) -> None:
        for job in jobs:
            if job.group in finished or workspace.current("steps", job.group):
                with database.scratch() as db:
                    CallCache(db, workspace, [job]).publish(too_long)

    stages = without_models(from_cache)
    stored = {record.checker_id: record.build(StepRecord.stand_in) for record in registry.records(run.workspace)}
    for checker_ids, chosen in work:
        checkers = [stored[checker_id] for checker_id in checker_ids if checker_id in stored]
        run_checkers(run, stages, checkers, list(archive.selections(run.workspace, chosen)))
