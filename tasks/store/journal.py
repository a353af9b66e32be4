"""A reply is appended here as it arrives, and later sealed into a part of `calls`.

A journal file becomes the part of the same name, so sealing it twice stores nothing twice.
"""

import json
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from filelock import Timeout

from fairsay.tasks.files.atomic import atomically
from fairsay.tasks.store import rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

SEAL_ROWS = 2000
SEAL_SECONDS = 120  # So that SQL sees a slow run's calls while it lasts.


class Journal:
    """One model's journal. Only the holder of that model's turn may touch it."""

    def __init__(self, workspace: Workspace, identity: str) -> None:
        self._workspace = workspace
        self._folder = workspace.root / "journal" / identity
        self._file: FileIO | None = None
        self._rows = 0
        self._opened = 0.0

    def append(self, row: rows.Row) -> None:
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self._folder / f"{uuid.uuid4().hex}.jsonl", "a")
            self._rows, self._opened = 0, time.monotonic()
        # The line end comes first, so that a line torn by a full disk cannot spoil the next.
        line = ("\n" + json.dumps(row, ensure_ascii=False)).encode(errors="replace")
        while line:
            line = line[self._file.write(line) :]
        self._rows += 1
        if self._rows >= SEAL_ROWS or time.monotonic() - self._opened > SEAL_SECONDS:
            self.seal()

    def seal(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
        for path in self._folder.glob("*.jsonl"):
            part = self._workspace.root / "calls" / f"{self._folder.name}-{path.stem}.000001.calls.parquet"
            if not part.exists():
                with atomically(part) as draft:
                    rows.write(draft, SCHEMAS["calls"], _whole_lines(path))
            path.unlink()


@contextmanager
def turn(workspace: Workspace, identity: str, name: str) -> Iterator[Journal]:
    """Runs take turns on a model, so no key is asked for twice. The system frees a dead run's lock."""
    lock = workspace.lock(f"model-{identity}")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Another run is using %s in this workspace. Waiting for it.", name)
        lock.acquire()
    journal = Journal(workspace, identity)
    try:
        journal.seal()
        yield journal
    finally:
        try:
            journal.seal()
        finally:
            lock.release()


def recover(workspace: Workspace) -> None:
    """Seal what killed runs left behind."""
    for identity in {path.parent.name for path in (workspace.root / "journal").glob("*/*.jsonl")}:
        try:
            with workspace.lock(f"model-{identity}").acquire(blocking=False):
                Journal(workspace, identity).seal()
        except Timeout:
            continue


def _whole_lines(path: Path) -> Iterator[rows.Row]:
    for line in path.read_bytes().split(b"\n"):
        try:
            yield json.loads(line)
        except ValueError:
            continue  # Torn by a kill or a full disk: that call counts as in flight.
