"""A reply is appended here as it arrives, and later sealed into a part of `calls`.

The part's fingerprint is the journal file's name, so sealing a file twice stores nothing twice.
"""

import json
import logging
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from filelock import Timeout

from fairsay.core.suspension import stop_if_suspended
from fairsay.store import locks, parts, rows, upkeep
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

SEAL_ROWS = 2000
SEAL_SECONDS = 120  # So that SQL sees a slow run's calls while it lasts.


class Journal:
    """One model's journal. Only the holder of that model's turn may touch it."""

    def __init__(self, workspace: Workspace, identity: str) -> None:
        self._workspace = workspace
        self._folder = workspace.root / "journal" / identity
        self._group = f"{identity}-{parts.LOG}"
        self._file: FileIO | None = None
        self._rows = 0
        self._opened = 0.0

    def append(self, row: rows.Row) -> None:
        """Write a row of `calls` as one line: its JSON, a tab and a checksum."""
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(self._folder / f"{uuid.uuid4().hex}.jsonl", "a")
            self._rows, self._opened = 0, time.monotonic()
        content = json.dumps(row, ensure_ascii=False).encode(errors="replace")
        # The line end comes first, so that a line torn by a full disk cannot spoil the next.
        line = b"\n%b\t%b" % (content, _checksum(content))
        while line:
            line = line[self._file.write(line) :]
        self._rows += 1
        if self._rows >= SEAL_ROWS or time.monotonic() - self._opened > SEAL_SECONDS:
            self.seal()

    def seal(self) -> None:
        """Turn each of the journal's files into a part of `calls`."""
        if self._file is not None:
            self._file.close()
            self._file = None
        for path in self._folder.glob("*.jsonl"):
            stored = parts.listed(self._workspace.root / "calls", f"{self._group}.")
            if path.stem not in {part.fingerprint for part in stored}:
                with self._workspace.publish("calls", self._group, path.stem) as draft:
                    rows.write(draft, SCHEMAS["calls"], _whole_lines(path))
            path.unlink()

    def merge(self) -> None:
        """Merge the model's small parts. Seal first: a merger no longer tells which files it came from."""
        upkeep.merge_small_parts(self._workspace.root / "calls", self._group)


@contextmanager
def turn(workspace: Workspace, identity: str, name: str) -> Iterator[Journal]:
    """Wait for a model and yield its journal. Runs take turns on a model, so no key is asked for twice."""
    lock = workspace.lock(f"model-{identity}")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Another run is using %s in this workspace. Waiting for it.", name)
        while not lock.is_locked:
            stop_if_suspended()
            with suppress(Timeout):
                lock.acquire(timeout=1)
    journal = Journal(workspace, identity)
    try:
        journal.seal()
        journal.merge()
        yield journal
    finally:
        try:
            journal.seal()
        finally:
            lock.release()


def recover(workspace: Workspace) -> None:
    """Seal the journals that killed runs left behind."""
    for identity in {path.parent.name for path in (workspace.root / "journal").glob("*/*.jsonl")}:
        with locks.if_free(workspace.root, f"model-{identity}") as free:
            if free:
                Journal(workspace, identity).seal()


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content)


def _whole_lines(path: Path) -> Iterator[rows.Row]:
    for line in filter(None, path.read_bytes().split(b"\n")):
        content, tab, checksum = line.partition(b"\t")
        try:
            row = json.loads(content)
        except ValueError:
            row = None
        if isinstance(row, dict) and (not tab or checksum == _checksum(content)):  # Format 1 wrote no checksum.
            yield row
        else:
            log.warning("A reply in %s is torn or damaged. Its call is made again when a run needs it.", path)
