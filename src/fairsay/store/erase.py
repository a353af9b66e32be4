"""Removing a user's text from a workspace."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from fairsay.core.errors import UsageError, unknown
from fairsay.core.model import SAVED_PREFIX
from fairsay.store import attempts, corpus_files, damage, database, locks, parts, prefect_records, rows
from fairsay.store.database import Connection, literal, read
from fairsay.store.selection import corpus_group
from fairsay.store.unfinished_calls import unfinished_calls
from fairsay.store.workspace import PRIVATE, REPORTS, Workspace

_KEYS = {"corpus": "varchar", "key": "varchar"}


def erase_checked(workspace: Workspace) -> bool:
    """Erase all that `check`, `audit`, `calibrate` and `train` kept, and return whether there was any."""
    private = workspace.root / PRIVATE
    if not private.exists():
        return False
    require_writable(workspace)
    with workspace.guard():
        require_idle(private)
        # This makes room on a full disk. The folder goes last, so that an interrupted erasure can be repeated.
        for folder in [path for path in private.iterdir() if path.is_dir()]:
            shutil.rmtree(folder)
        for flow in ("check", "train", "audit"):
            prefect_records.erase_messages(workspace.root, flow=flow)
        shutil.rmtree(private)
    return True


def erase_corpus(workspace: Workspace, corpus: str) -> None:
    """Erase a corpus's items and results, the calls that no other corpus needs, and the messages of its runs."""
    root, group = workspace.root, corpus_group(corpus)
    require_writable(workspace)
    with workspace.guard(), database.scratch() as db:
        require_idle(root)
        workspace.warn_of_damage(workspace.set_aside_damaged())
        if not parts.listed(root / "items", group):
            known = db.sql(f"select distinct corpus from {read(root / 'items')} order by 1").fetchall()
            raise unknown("corpus", corpus, [name for (name,) in known])
        # What needs no writing goes first, which makes room on a full disk.
        for folder in (damage.FOLDER, "scratch", REPORTS):
            shutil.rmtree(root / folder, ignore_errors=True)
        delete(root, "*/.*.tmp", f"traces/*-{group}.*", f"verdicts/*-{group}.*")
        delete(root, f"journal/*/{SAVED_PREFIX}", "journal/*/.*.tmp")
        attempts.recover(workspace)
        run_ids = _find_what_to_erase(db, workspace, corpus)
        for batch in list(_batches_to_erase(db, root)):
            shutil.rmtree(batch)
        rewrite(db, root / "calls", "key in (from erased_keys)", "erase_calls")
        rewrite(db, root / "runs", "run_id in (from erased_runs)", "erase_messages")
        prefect_records.erase_messages(root, run_ids=run_ids)
        # Items go last, so that an erasure that was interrupted can be asked for again.
        delete(root, f"steps/*-{group}-*", f"items/{group}.*")
        with workspace.lock(corpus_files.LOCK):
            corpus_files.save(workspace, corpus, None)


def _find_what_to_erase(db: Connection, workspace: Workspace, corpus: str) -> list[str]:
    """Make the tables `erased_runs`, `kept_keys` and `erased_keys`, and return the runs' ids."""
    for dataset in ("calls", "steps", "runs", "checkers"):
        db.execute(f"create view {dataset} as from {read(workspace.root / dataset)}")
    rows.load(db, "unfinished_calls", _KEYS, unfinished_calls(db, workspace))
    db.execute(f"set variable corpus = {literal(corpus)}")
    db.execute(database.sql_file("find_erased"))
    return [run_id for (run_id,) in db.sql("from erased_runs").fetchall()]


def _batches_to_erase(db: Connection, root: Path) -> Iterator[Path]:
    """A batch's notes are kept only if every call in them is another corpus's."""
    for batch in root.glob("journal/*/batches/*"):
        requests = batch / "input.jsonl"
        keys = re.findall(r'"custom_id": "(\w+)"', requests.read_text("utf-8", "replace")) if requests.exists() else []
        if not keys or db.execute("select unnest(?) except from kept_keys", [keys]).fetchall():
            yield batch


def rewrite(db: Connection, dataset: Path, condition: str, query: str) -> None:
    """Replace each live part that has a row that meets the condition with the query's result over it."""
    for part in parts.superseded(parts.listed(dataset)):
        part.path.unlink()
    for part in parts.listed(dataset):
        db.execute(f"create or replace view part as from {read(part.path)}")
        if db.sql(f"from part where {condition} limit 1").fetchall():
            fingerprint = f"erased{parts.checksum(part.path)}"  # Never the old part's name.
            with parts.writing(dataset, part.group, part.sequence, fingerprint, part.first) as draft:
                database.copy(db, database.sql_file(query), draft)
            part.path.unlink()


def delete(root: Path, *patterns: str) -> None:
    """Delete the files that match each pattern, in the order of the patterns."""
    for pattern in patterns:
        for path in sorted(root.glob(pattern)):  # Oldest first, so that none comes back.
            path.unlink()


def require_writable(workspace: Workspace) -> None:
    """Refuse a read-only workspace."""
    if not parts.is_writable(workspace.root):
        raise UsageError(f"The workspace {workspace.root} is read-only, so nothing can be erased from it.")


def require_idle(root: Path) -> None:
    """Refuse a workspace that a run is using."""
    if locks.sweep(root, locks.RUN):
        raise UsageError("A run is using this workspace, and would write the text again. Stop it first.")
