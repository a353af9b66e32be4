"""The folder that holds all results, as immutable Parquet parts.

A part is named `GROUP.SEQUENCE.FINGERPRINT.parquet`. The highest sequence of a group is current, so
a result is replaced by adding a file, and no file changes under a reader.
"""

import errno
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb

from fairsay.tasks.files.atomic import atomically, write_json
from fairsay.tasks.method.errors import StoppedError, UsageError
from fairsay.tasks.store import database
from fairsay.tasks.store.schemas import SCHEMAS, empty_select

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
DEFAULT = "fairsay-workspace"
PRIVATE = "private"  # The folder for the calls of `check`.
MARKER = "workspace.json"
SEED = "0.0.schema.parquet"  # No rows. It sorts first, gives a folder its columns, and keeps a glob from being empty.
GRACE_SECONDS = 24 * 3600  # A query that is under way may still read a superseded part.


class Part(NamedTuple):
    path: Path
    group: str
    sequence: int
    fingerprint: str


def default_root() -> Path:
    return Path(os.environ.get("FAIRSAY_WORKSPACE") or DEFAULT)


@dataclass(frozen=True)
class Workspace:
    root: Path
    caches: tuple["Workspace", ...] = ()  # For a throwaway workspace: where its calls are. The first takes new ones.

    @property
    def call_stores(self) -> tuple["Workspace", ...]:
        return self.caches or (self,)

    @contextmanager
    def throwaway(self, *others: "Workspace") -> Iterator["Workspace"]:
        """A workspace for derived parts that nobody keeps, over the calls of this one and the others."""
        (self.root / "scratch").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root / "scratch") as folder:
            for dataset in SCHEMAS:
                (Path(folder) / dataset).mkdir()
                shutil.copyfile(self.root / dataset / SEED, Path(folder) / dataset / SEED)
            yield Workspace(Path(folder), (self, *others))

    @classmethod
    def open(cls, root: Path | str | None = None, *, create: bool = True) -> "Workspace":
        workspace = cls(Path(root or default_root()).expanduser().resolve())
        marker = workspace.root / MARKER
        if not create and not marker.exists():
            raise UsageError(f"There is no workspace at {workspace.root}. Start one with `fairsay run`.")
        try:
            with workspace.guard():
                if not marker.exists():
                    if any(path.name[0] != "." and path != marker for path in workspace._foreign()):
                        raise UsageError(f"{workspace.root} holds other files. Name an empty or new folder.")
                    write_json(marker, {"format": FORMAT_VERSION})
                if (version := json.loads(marker.read_bytes())["format"]) > FORMAT_VERSION:
                    raise UsageError(f"{workspace.root} has format {version}, which needs a newer fairsay.")
                workspace._seed()
        except (OSError, ValueError, KeyError) as error:
            raise UsageError(f"Cannot open the workspace {workspace.root}: {error}") from None
        return workspace

    def parts(self, dataset: str, prefix: str = "") -> list[Part]:
        """The current part of each group that starts with the prefix."""
        return list({part.group: part for part in self._all(dataset, prefix)}.values())

    def current(self, dataset: str, group: str) -> Part | None:
        return next(iter(self.parts(dataset, f"{group}.")), None)

    def has(self, dataset: str, group: str, fingerprint: str) -> bool:
        part = self.current(dataset, group)
        return part is not None and part.fingerprint == fingerprint

    @contextmanager
    def publish(self, dataset: str, group: str, fingerprint: str) -> Iterator[Path]:
        part = self.current(dataset, group)
        sequence = part.sequence + 1 if part else 1
        with atomically(self.root / dataset / f"{group}.{sequence:06}.{fingerprint}.parquet") as draft:
            yield draft

    def lock(self, name: str) -> "BaseFileLock":
        from filelock import FileLock  # Readers take no lock, and start sooner without it.

        (self.root / "locks").mkdir(exist_ok=True)
        return FileLock(self.root / "locks" / name)

    def tidy(self) -> None:
        """Set torn parts aside, and delete what nothing can still be reading or writing."""
        for name in self._set_aside(thorough=False):
            log.warning("%s was damaged, and is now in damaged/. What it held is made again when needed.", name)
        expired = time.time() - GRACE_SECONDS
        for dataset in SCHEMAS:
            current = {part.group: part.path for part in self.parts(dataset)}
            old = [(part.path, current.get(part.group, part.path)) for part in self._all(dataset)]
            for path, successor in old:
                if path != successor and _modified(successor) < expired:
                    path.unlink(missing_ok=True)
            for draft in (self.root / dataset).glob(".*.tmp"):
                if _modified(draft) < expired:
                    draft.unlink(missing_ok=True)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turn a full disk or a damaged part into a message."""
        try:
            yield
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's word for a signal, which must not pass for a failure.
                raise KeyboardInterrupt from None
            raise
        except (OSError, duckdb.Error) as error:
            if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
                raise StoppedError(f"The disk is full, under {self.root} or the temporary folder.") from None
            reading = isinstance(error, duckdb.Error) and not isinstance(error, _QUERY_MISTAKES)
            if reading and (damaged := self._set_aside(thorough=True)):
                names = ", ".join(damaged)
                raise StoppedError(f"{names} was damaged, and is now in damaged/. Nothing else is lost.") from None
            raise

    def _foreign(self) -> list[Path]:
        listed = list(self.root.iterdir()) if self.root.exists() else []
        return [] if (self.root / MARKER).exists() else listed  # Another run may have just made the workspace.

    def _all(self, dataset: str, prefix: str = "") -> Iterator[Part]:
        folder = self.root / dataset
        for name in sorted(name for name in os.listdir(folder) if name.startswith(prefix)):
            match name.split("."):
                case [group, sequence, fingerprint, "parquet"] if name != SEED and sequence.isdigit():
                    yield Part(folder / name, group, int(sequence), fingerprint)

    def _seed(self) -> None:
        if missing := [dataset for dataset in SCHEMAS if not (self.root / dataset / SEED).exists()]:
            with database.connect() as connection:
                for dataset in missing:
                    with atomically(self.root / dataset / SEED) as draft:
                        database.copy(connection, empty_select(SCHEMAS[dataset]), draft)

    def _set_aside(self, *, thorough: bool) -> list[str]:
        parts = [path for dataset in SCHEMAS for path in (self.root / dataset).glob("*.parquet")]
        damaged = [path.relative_to(self.root) for path in parts if not _sound(path, thorough)]
        for path in damaged:
            (self.root / "damaged" / path.parent).mkdir(parents=True, exist_ok=True)
            (self.root / path).replace(self.root / "damaged" / path)
        self._seed()
        return [str(path) for path in damaged]


_QUERY_MISTAKES = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
    duckdb.OutOfMemoryException,
    duckdb.InterruptException,
)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return time.time()


def _sound(path: Path, thorough: bool) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 4))
            if file.read() != b"PAR1":
                return False
            return not thorough or _decodes(path)
    except FileNotFoundError:  # Another run has just tidied it away.
        return True


def _decodes(path: Path) -> bool:
    with database.connect() as connection:
        try:
            connection.execute(f"select max(hash(columns(*))) from {database.read(path)}")
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error:
            return False
    return True
