"""The numbered steps that bring an older workspace to today's format.

`workspace.json` counts the steps that are done. A step works by renames, and is repeated if a kill interrupts it.
Add a step at the end, and raise `FORMAT_VERSION` if an earlier release could not work with its result.
"""

import json
from collections.abc import Callable
from pathlib import Path

from fairsay.core.atomic import write_json
from fairsay.core.errors import UsageError
from fairsay.store import damage, database, locks, parts
from fairsay.store.parts import LOG, LOGS, Part
from fairsay.store.schemas import SCHEMAS

FORMAT_VERSION = 2
MARKER = "workspace.json"
UNFINISHED = "unfinished"  # The folder with an empty file for each run whose end is not on record.


def set_aside_unreadable_parts(root: Path) -> None:
    """1. A checksum must not vouch for a part that is damaged already."""
    for dataset in SCHEMAS:
        for part in _without_checksum(root / dataset):
            if not damage.is_intact(part.path, decode=True):
                damage.set_aside(part.path)


def number_calls_and_runs(root: Path) -> None:
    """2. Each model's calls, and the runs, become one numbered group, whose small parts can be merged."""
    for dataset in LOGS:
        sequences: dict[str, int] = {}
        for part in sorted(_without_checksum(root / dataset), key=lambda part: part.path.stat().st_mtime):
            # The name of a part of calls ends in that of its journal, which tells that the journal is sealed.
            identity, _, journal = part.group.rpartition("-")
            group, fingerprint = (f"{identity}-{LOG}", journal) if dataset == "calls" else (LOG, part.fingerprint)
            sequence = sequences.get(group) or parts.next_sequence(root / dataset, group)
            parts.place(part.path, group, sequence, fingerprint, first=sequence)
            sequences[group] = sequence + 1


def add_checksums(root: Path) -> None:
    """3. Every other part gets a checksum in its name."""
    for dataset in SCHEMAS:
        for part in _without_checksum(root / dataset):
            parts.place(part.path, part.group, part.sequence, part.fingerprint)


def mark_unfinished_runs(root: Path) -> None:
    """4. The record of a run that was killed is completed by whoever next finds this mark."""
    query = f"select run_id from {database.read(root / 'runs')} group by run_id, started_at having count(ended_at) = 0"
    (root / UNFINISHED).mkdir(exist_ok=True)
    with database.connect() as connection:
        for (run_id,) in connection.sql(query).fetchall():
            (root / UNFINISHED / run_id).touch()


MIGRATIONS: list[Callable[[Path], None]] = [
    set_aside_unreadable_parts,
    number_calls_and_runs,
    add_checksums,
    mark_unfinished_runs,
]


def pending(root: Path) -> list[Callable[[Path], None]]:
    """List the steps that a workspace lacks, and refuse one that a later release made."""
    marker = json.loads((root / MARKER).read_bytes())
    done = marker.get("migrations", 0)
    if marker["format"] > FORMAT_VERSION:
        raise UsageError(f"{root} has format {marker['format']}, which needs a newer fairsay. Upgrade it.")
    return MIGRATIONS[done:]


def migrate(root: Path) -> None:
    """Take the steps that a workspace lacks."""
    with locks.lock(root, "migration"):
        steps = pending(root)  # Another process may have taken them meanwhile.
        if steps and locks.sweep(root, locks.RUN):
            raise UsageError(f"An earlier release of fairsay is running in {root}. Let it finish, or stop it.")
        for done, step in enumerate(steps, start=len(MIGRATIONS) - len(steps)):
            mark(root, done)  # Before the first step too, so that an earlier release refuses half a migration.
            step(root)
        if steps:
            mark(root, len(MIGRATIONS))


def mark(root: Path, done: int) -> None:
    """Record that a workspace has today's format, and how many steps are done."""
    write_json(root / MARKER, {"format": FORMAT_VERSION, "migrations": done})


def _without_checksum(folder: Path) -> list[Part]:
    return [part for part in parts.listed(folder) if not part.checksum]
