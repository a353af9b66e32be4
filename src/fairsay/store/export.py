"""Runs into one file that can be shared. Nothing of `private/` is read."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

from fairsay.checkers.checker import Checker
from fairsay.core.errors import UsageError
from fairsay.store import archive, database, registry, rows
from fairsay.store.checker_records import StepRecord
from fairsay.store.database import read
from fairsay.store.parts import SEED, Part
from fairsay.store.schemas import SCHEMAS
from fairsay.store.selection import Selection, corpus_group
from fairsay.store.workspace import Workspace

_PLACES = ("workspace", "data", "models_file")


def export_runs(
    workspace: Workspace, run_ids: Sequence[str], out: Path, licence_of: Callable[[str], str]
) -> archive.Manifest:
    """Write the runs' settings, checkers, items and calls to `out`."""
    with workspace.guard(), database.scratch() as db, tempfile.TemporaryDirectory(prefix="fairsay-") as name:
        folder = Path(name)
        runs = [
            _shareable(row) for row in rows.select(db, f"from {workspace.table('runs')}") if row["run_id"] in run_ids
        ]
        wanted = {checker_id for run in runs for checker_id in run["checker_ids"]}
        records = [record.shareable() for record in registry.records(workspace) if record.checker_id in wanted]
        checkers = {record.checker_id: record.build(StepRecord.stand_in) for record in records}
        selections: dict[tuple[str, str], Selection] = {}
        steps: set[Part] = set()
        for run in runs:
            for selection in archive.selections(workspace, run["selection"]):
                selections[selection.corpus, selection.version] = selection
                used = [checkers[checker_id] for checker_id in run["checker_ids"] if checker_id in checkers]
                steps.update(_finished_jobs(workspace, used, selection))
        if not selections:
            raise UsageError("These runs read no corpus that the workspace still holds, so there is nothing to export.")

        rows.write(archive.table(folder, "runs"), SCHEMAS["runs"], runs)
        rows.write(archive.table(folder, "checkers"), SCHEMAS["checkers"], [record.as_row() for record in records])
        database.copy(
            db, f"from {read(*(selection.path for selection in selections.values()))}", archive.table(folder, "items")
        )
        db.execute(f"create view steps as from {read(workspace.root / 'steps' / SEED, *(part.path for part in steps))}")
        rows.load(db, "exported", {"run_id": "varchar"}, ({"run_id": run_id} for run_id in run_ids))
        used_or_paid = "key in (select unnest(call_keys) from steps) or run_id in (from exported)"
        database.copy(db, f"from {workspace.table('calls')} where {used_or_paid}", archive.table(folder, "calls"))
        too_long = db.sql("select distinct call_keys[-1] from steps where outcome = 'too_long' order by all").fetchall()
        manifest = archive.Manifest(
            fairsay=metadata.version("fairsay"),
            licences={corpus: licence_of(corpus) for corpus, _ in selections},
            finished_jobs=sorted(part.group for part in steps),
            too_long=[key for (key,) in too_long],
        )
        archive.pack(folder, manifest, out)
    return manifest


def _shareable(run: rows.Row) -> rows.Row:
    """Leave out this machine's folders, and error messages, in which a provider may quote anything."""
    parameters = {name: value for name, value in json.loads(run["parameters"]).items() if name not in _PLACES}
    stages = run["stages"] and json.dumps([stage | {"error": None} for stage in json.loads(run["stages"])])
    return {**run, "parameters": json.dumps(parameters), "stages": stages, "problem": None}


def _finished_jobs(workspace: Workspace, checkers: Sequence[Checker], selection: Selection) -> Iterator[Part]:
    for step in (step for checker in checkers for step in checker.steps):
        # A cascade's member may have had any subset of the items.
        which = "" if step.part_of else f"{selection.id}."
        yield from workspace.parts("steps", f"{step.id}-{corpus_group(selection.corpus)}-{which}")
