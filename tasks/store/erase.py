"""Removing a user's text from a workspace."""

import shutil

from fairsay.tasks.files.atomic import atomically
from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.store import database, journal
from fairsay.tasks.store.database import literal, read
from fairsay.tasks.store.selection import corpus_group
from fairsay.tasks.store.workspace import PRIVATE, Workspace


def erase_checked(workspace: Workspace) -> bool:
    """All that `check` and `calibrate` kept. False where there was nothing."""
    if not (workspace.root / PRIVATE).exists():
        return False
    _require_idle(Workspace(workspace.root / PRIVATE))
    shutil.rmtree(workspace.root / PRIVATE)
    return True


def erase_corpus(workspace: Workspace, corpus: str) -> None:
    """A corpus's items and results, and the calls of its runs that no other corpus uses."""
    root, group = workspace.root, corpus_group(corpus)
    _require_idle(workspace)
    with database.scratch() as db:
        journal.recover(workspace)
        known = [
            name for (name,) in db.sql(f"select distinct corpus from {read(root / 'items')} order by 1").fetchall()
        ]
        if corpus not in known:
            raise unknown("corpus", corpus, known)
        db.execute(f"""
            create table doomed as
            select key from {read(root / "calls")} semi join (
                from (select run_id, unnest(selection).corpus as corpus from {read(root / "runs")})
                where corpus = {literal(corpus)}
            ) using (run_id)
            union select unnest(call_keys) from {read(root / "steps")} where corpus = {literal(corpus)}
            except select unnest(call_keys) from {read(root / "steps")} where corpus <> {literal(corpus)}
        """)
        for part in workspace.parts("calls"):
            if db.sql(f"from {read(part.path)} semi join doomed using (key) limit 1").fetchall():
                with atomically(part.path) as draft:
                    database.copy(db, f"from {read(part.path)} anti join doomed using (key)", draft)
        # Items go last, so that an erasure that was interrupted can be asked for again.
        leftovers = [root / "damaged", root / "scratch", *root.glob("journal/*/batches")]
        for folder in leftovers:
            shutil.rmtree(folder, ignore_errors=True)
        for pattern in (
            "*/.*.tmp",
            f"steps/*-{group}-*",
            f"traces/*-{group}.*",
            f"verdicts/*-{group}.*",
            f"items/{group}.*",
        ):
            for path in root.glob(pattern):
                path.unlink()


def _require_idle(workspace: Workspace) -> None:
    for path in (workspace.root / "locks").glob("run-*"):
        try:
            with workspace.lock(path.name).acquire(blocking=False):
                continue
        except TimeoutError:
            raise UsageError("A run is using this workspace, and would write the text again. Stop it first.") from None
