"""File locks in a workspace's `locks/`. The system frees a lock when its process dies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

RUN = "run-"  # Before a run's id: held while that run lives.
HISTORY = "runs"  # Held while a part is added to `runs`.
DELETION = "deletion"  # Held while superseded parts are deleted. Its file is there only then.
SCRATCH = "scratch-"  # Before the name of a folder in `scratch/`: held while it is in use.


def lock(root: Path, name: str) -> "BaseFileLock":
    """Return the lock of that name, not yet acquired."""
    from filelock import FileLock  # Readers take no lock, and start sooner without it.

    (root / "locks").mkdir(exist_ok=True)
    return FileLock(root / "locks" / name)


@contextmanager
def if_free(root: Path, name: str) -> Iterator[bool]:
    """Hold a lock if nobody else does, and yield whether that is so."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock(root, name).acquire(blocking=False))
        except TimeoutError:
            free = False
        else:
            free = True
        yield free


def remove_if_free(root: Path, name: str) -> bool:
    """Delete a lock's file unless the lock is held, and return whether it was free."""
    with if_free(root, name) as free:
        if free:
            with suppress(OSError):  # Windows deletes no open file, and there the lock removes it on release.
                (root / "locks" / name).unlink()
    return free


def sweep(root: Path, prefix: str) -> list[str]:
    """Delete the files of the free locks with a prefix, and return the names of those that are held."""
    return [path.name for path in (root / "locks").glob(f"{prefix}*") if not remove_if_free(root, path.name)]
