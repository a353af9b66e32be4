"""Keeping a workspace small: merging small parts, and deleting what nothing can still be reading."""

import shutil
import time
from pathlib import Path

import duckdb
from more_itertools import constrained_batches

from fairsay.store import database, locks, parts
from fairsay.store.parts import Part
from fairsay.store.schemas import SCHEMAS

MERGE_PARTS = 16  # This many neighbours are merged,
MERGE_BYTES = 2**20  # if together they are no larger than this. So a merge is always quick.


def merge_small_parts(folder: Path, group: str) -> None:
    """Merge small neighbours in a group of a dataset that only grows. The caller holds the lock of the group's writers.

    The merger supersedes its sources by its name alone, and they stay for the queries that are under way.
    """
    newest_first = reversed(parts.live(parts.listed(folder, f"{group}.")))
    for batch in constrained_batches(newest_first, MERGE_BYTES, get_len=_size, strict=False):
        if len(batch) >= MERGE_PARTS:
            sources = database.read(*(part.path for part in reversed(batch)))
            merger = parts.writing(folder, group, batch[0].sequence, "merged", batch[-1].first)
            with database.connect() as connection, merger as draft:
                database.copy(connection, f"from {sources}", draft)


def delete_expired(root: Path, grace_seconds: float) -> None:
    """Delete the parts that were superseded, and the drafts that were abandoned, longer ago than the grace."""
    deadline = time.time() - grace_seconds
    doomed = []
    for dataset in SCHEMAS:
        stored = parts.listed(root / dataset)
        expired = parts.superseded([part for part in stored if _modified(part.path) < deadline])
        if dataset == "items" and expired:
            expired = _repeated_versions(expired, stored)
        drafts = [path for path in (root / dataset).glob(".*.tmp") if _modified(path) < deadline]
        doomed += [*(part.path for part in expired), *drafts]
    if not doomed:
        return
    # A view lists superseded parts too, and fails if one then goes. So they stay while anyone has the views open,
    # and whoever opens them after this look waits for the lock.
    with locks.if_free(root, locks.DELETION) as free:
        if free and not _has_readers(root / database.VIEWS_FILE):
            for path in doomed:
                path.unlink(missing_ok=True)
    locks.remove_if_free(root, locks.DELETION)


def clear_scratch(root: Path) -> None:
    """Delete the throwaway workspaces of processes that were killed."""
    folders = list((root / "scratch").glob("*"))
    held = locks.sweep(root, locks.SCRATCH)
    for folder in folders:
        if locks.SCRATCH + folder.name not in held:
            shutil.rmtree(folder, ignore_errors=True)


def _repeated_versions(expired: list[Part], stored: list[Part]) -> list[Part]:
    """Keep those whose version of a corpus a later part holds too. A past run's figures rest on the others."""
    groups = {part.group for part in expired}
    newest = {}
    with database.connect() as connection:
        for part in stored:
            if part.group in groups:
                version = connection.sql(f"select version from {database.read(part.path)} limit 1").fetchall()
                newest[part.group, *version] = part
    return [part for part in expired if part not in newest.values()]


def _has_readers(views_file: Path) -> bool:
    """DuckDB lets nobody open a file for writing while it is open for reading."""
    if not views_file.exists():
        return False
    try:
        duckdb.connect(views_file).close()
    except duckdb.Error as error:
        return isinstance(error, duckdb.ConnectionException) or "PID" in str(error) or "set lock" in str(error)
    return False


def _size(part: Part) -> int:
    return part.path.stat().st_size


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return time.time()
