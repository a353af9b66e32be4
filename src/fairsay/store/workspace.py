"""The folder that holds all results, as immutable Parquet parts. `parts.py` has the rules of their names."""

import errno
import logging
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from fairsay.core.atomic import atomically
from fairsay.core.errors import StoppedError, UsageError, is_disk_full
from fairsay.store import damage, database, locks, migrations, parts
from fairsay.store.migrations import MARKER
from fairsay.store.parts import LOGS, SEED, TOMBSTONE, Part
from fairsay.store.schemas import SCHEMAS, empty_select

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)

DEFAULT = "fairsay-workspace"
PRIVATE = "private"  # The folder for the calls of `check`.
REPORTS = "reports"  # The folder for runs' artifacts and reports.
TRAINED = "trained"  # The folder for the checkers that the `train` deployment writes.
GRACE_SECONDS = 24 * 3600  # A query that is under way may still read a superseded part.
PRIVATE_GRACE_SECONDS = 600  # Only checks read `private/`, and each of their queries is brief.

_QUERY_MISTAKES = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.OutOfMemoryException,
    duckdb.InterruptException,
)


def default_root() -> Path:
    """Return where the workspace is when no option names it."""
    return Path(os.environ.get("FAIRSAY_WORKSPACE") or DEFAULT)


@dataclass(frozen=True)
class Workspace:
    """A folder of datasets, which any number of runs and readers can share."""

    root: Path
    parent: "Workspace | None" = None  # For a throwaway workspace: the one that holds its calls.
    for_reading: bool = field(default=False, compare=False)  # No run follows, to make again what is damaged.

    @classmethod
    def open(cls, root: Path | str | None = None, *, create: bool = True) -> "Workspace":
        """Open a workspace and bring it to today's format. Without `create` it must exist, and may be read-only."""
        workspace = cls(Path(root or default_root()).expanduser().resolve(), for_reading=not create)
        if os.sep != "\\" and "\\" in str(workspace.root):
            raise UsageError(f"{workspace.root} has a backslash in its path, which DuckDB takes for a slash.")
        try:
            with workspace.guard():
                workspace._prepare(create)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"Cannot open the workspace {workspace.root}: {error}") from None
        return workspace

    @property
    def call_store(self) -> "Workspace":
        """The workspace that holds this one's calls."""
        return self.parent or self

    def private(self) -> "Workspace":
        """Open the workspace inside this one that keeps users' own text apart from benchmark results."""
        return Workspace.open(self.root / PRIVATE)

    @contextmanager
    def throwaway(self) -> Iterator["Workspace"]:
        """Yield a workspace for derived parts that nobody keeps, over the calls of this one."""
        from fairsay.store import upkeep

        folder = self.root / "scratch" / uuid.uuid4().hex
        with self.guard():
            upkeep.clear_scratch(self.root)
            in_use = self.lock(locks.SCRATCH + folder.name)
            in_use.acquire()
        try:
            with self.guard():
                for dataset in SCHEMAS:
                    (folder / dataset).mkdir(parents=True)
                    shutil.copyfile(self.root / dataset / SEED, folder / dataset / SEED)
            yield Workspace(folder, self)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            Path(in_use.lock_file).unlink(missing_ok=True)
            in_use.release()

    def parts(self, dataset: str, prefix: str = "") -> list[Part]:
        """List the live parts whose group starts with the prefix."""
        current = parts.live(parts.listed(self.root / dataset, prefix))
        return [part for part in current if part.fingerprint != TOMBSTONE]

    def table(self, dataset: str) -> str:
        """Return SQL for a dataset's live parts as one table."""
        return database.read(self.root / dataset / SEED, *(part.path for part in self.parts(dataset)))

    def current(self, dataset: str, group: str) -> Part | None:
        """Return a group's live part, if it has one."""
        return next(iter(self.parts(dataset, f"{group}.")), None)

    def has(self, dataset: str, group: str, fingerprint: str) -> bool:
        """Tell whether a group's live part was made from the inputs with this fingerprint."""
        part = self.current(dataset, group)
        return part is not None and part.fingerprint == fingerprint

    def publish(self, dataset: str, group: str, fingerprint: str) -> AbstractContextManager[Path]:
        """Yield a place to write a group's next part. It replaces the others, unless the dataset only grows."""
        sequence = parts.next_sequence(self.root / dataset, group)
        return parts.writing(self.root / dataset, group, sequence, fingerprint, sequence if dataset in LOGS else 0)

    def lock(self, name: str) -> "BaseFileLock":
        """Return the workspace's lock of that name, not yet acquired."""
        return locks.lock(self.root, name)

    def tidy(self) -> None:
        """Set damaged parts aside, say what is missing, and delete what nothing can still be reading or writing."""
        from fairsay.store import upkeep  # Readers start sooner without it.

        self.warn_of_damage(self.set_aside_damaged())
        upkeep.delete_expired(self.root, PRIVATE_GRACE_SECONDS if self._is_private else GRACE_SECONDS)
        upkeep.clear_scratch(self.root)
        # Every check holds a run's lock while it reads `private/`, so a check that is alone need not wait.
        superseded = [part for dataset in LOGS for part in parts.superseded(parts.listed(self.root / dataset))]
        if len(locks.sweep(self.root, locks.RUN)) == 1 and self._is_private:
            for part in superseded:
                part.path.unlink(missing_ok=True)

    def set_aside_damaged(self, datasets: Iterable[str] = SCHEMAS, prefix: str = "") -> list[Path]:
        """Check every part that can be read against its checksum, and return those that were set aside."""
        found: list[Path] = []
        for dataset in datasets:
            while damaged := [path for path in self._readable(dataset, prefix) if not damage.is_intact(path)]:
                found += self._set_aside(damaged)  # The sources of a damaged merger are live again, so look again.
        return found

    def warn_of_damage(self, found: Iterable[Path] = ()) -> None:
        """Log the parts that were just found damaged, and the earlier ones whose rows are still missing."""
        missing = {path.name: path for path in damage.unmended(self.root)}
        for path in found:
            if path.name not in missing:
                log.warning("%s/%s was damaged. No current result is missing.", path.parent.name, path.name)
        for path in missing.values():
            log.warning("%s", damage.describe(path))
        if missing:
            log.warning("Deleting %s ends this warning.", self.root / damage.FOLDER)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turn a full disk, a read-only one or a damaged part into a message."""
        try:
            yield
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's word for a signal, which must not pass for a failure.
                raise KeyboardInterrupt from None
            raise
        except (OSError, duckdb.Error) as error:
            if is_disk_full(error):
                raise StoppedError(f"The disk is full, under {self.root} or the temporary folder.") from None
            if _reports(error, errno.EROFS, errno.EACCES, errno.EPERM) and str(self.root) in str(error):
                raise UsageError(f"The workspace {self.root} is read-only or closed to you: {error}") from None
            if isinstance(error, duckdb.Error) and not isinstance(error, _QUERY_MISTAKES):
                files = [path for dataset in SCHEMAS for path in sorted((self.root / dataset).glob("*.parquet"))]
                if damaged := self._set_aside([path for path in files if not damage.is_intact(path, decode=True)]):
                    raise StoppedError("\n".join(map(damage.describe, damaged))) from None
            raise

    @property
    def _is_private(self) -> bool:
        return self.root.name == PRIVATE and (self.root.parent / MARKER).exists()

    def _prepare(self, create: bool) -> None:
        marker = self.root / MARKER
        if not marker.exists():
            if not create:
                raise UsageError(f"There is no workspace at {self.root}. Start one with `fairsay run`.")
            others = [path for path in self.root.glob("*") if path.name[0] != "."]
            if not marker.exists():  # Another run may have just made the workspace.
                if others:
                    raise UsageError(f"{self.root} holds other files. Name an empty or new folder.")
                migrations.mark(self.root, len(migrations.MIGRATIONS))
        steps = migrations.pending(self.root)
        if not parts.is_writable(self.root):
            if create:
                raise UsageError(f"The workspace {self.root} is read-only. Copy it, or name another with --workspace.")
            return  # The views read every format as it is.
        self._seed()
        if steps:
            migrations.migrate(self.root)

    def _seed(self) -> None:
        if missing := [dataset for dataset in SCHEMAS if not (self.root / dataset / SEED).exists()]:
            with database.shared() as connection:
                for dataset in missing:
                    with atomically(self.root / dataset / SEED) as draft:
                        database.copy(connection, empty_select(SCHEMAS[dataset]), draft)

    def _readable(self, dataset: str, prefix: str) -> list[Path]:
        if dataset == "checked" and not (self.root / dataset).exists():  # A read-only workspace of format 1.
            return []
        stored = parts.listed(self.root / dataset, prefix)
        readable = stored if dataset == "items" else parts.live(stored)  # A past run reads its version of a corpus.
        return [self.root / dataset / SEED, *(part.path for part in readable)]

    def _set_aside(self, damaged: list[Path]) -> list[Path]:
        for path in damaged:
            damage.set_aside(path)
            self._seed()
        return damaged


def _reports(error: Exception, *codes: int) -> bool:
    """DuckDB passes on the system's words for an error, and not its number."""
    return any(os.strerror(code) in str(error) for code in codes)
