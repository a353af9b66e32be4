"""Parts: the immutable Parquet files of a dataset, and what their names say.

A part is named `GROUP.SEQUENCE.FINGERPRINT.CHECKSUM.parquet`, and supersedes those of its group with a lower sequence.
In `calls` and `runs`, which only grow, the sequence is a range `FIRST-LAST`, and a part supersedes only those within
its range: it is their merger. So every change is one rename, and the names alone tell which parts are live.
"""

import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fairsay.core.atomic import atomically

SEED = "0.0.schema.parquet"  # No rows. It keeps a glob from being empty.
LOGS = ("calls", "runs", "checked")  # The datasets that only grow.
LOG = "log"  # The group of all runs, and the end of the group of a model's calls.
TOMBSTONE = "tombstone"  # The fingerprint of an empty part that stands where a damaged one stood.


class Part(NamedTuple):
    """One file of a dataset. `first` is 0 where it has no range, and `checksum` is empty in format 1."""

    path: Path
    group: str
    sequence: int
    fingerprint: str
    checksum: str = ""
    first: int = 0

    @classmethod
    def at(cls, path: Path) -> "Part | None":
        """Read a file's name, or return None if it is not a part's."""
        match path.name.split("."):
            case [group, numbers, fingerprint, *checksum, "parquet"] if path.name != SEED and len(checksum) <= 1:
                first, _, last = numbers.rpartition("-")
                if last.isdigit() and (first or "0").isdigit():
                    return cls(path, group, int(last), fingerprint, "".join(checksum), int(first or 0))
        return None


def listed(folder: Path, prefix: str = "") -> list[Part]:
    """List the parts whose names start with the prefix, superseded ones too."""
    found = (Part.at(folder / name) for name in sorted(os.listdir(folder)) if name.startswith(prefix))
    return [part for part in found if part]


def live(parts: Iterable[Part]) -> list[Part]:
    """Keep the parts that no other supersedes. The views do the same, in `sql/live_*.sql`."""
    kept: list[Part] = []
    by_name = sorted(parts, key=lambda part: part.path.name, reverse=True)
    for part in sorted(by_name, key=lambda part: (part.group, part.first, -part.sequence)):
        if not kept or part.group != kept[-1].group or part.sequence > kept[-1].sequence:
            kept.append(part)
    return kept


def superseded(parts: list[Part]) -> list[Part]:
    """Keep the parts that another of them supersedes."""
    current = set(live(parts))
    return [part for part in parts if part not in current]


def next_sequence(folder: Path, group: str) -> int:
    """Return the number after the group's highest."""
    return 1 + max((part.sequence for part in listed(folder, f"{group}.")), default=0)


def checksum(path: Path) -> str:
    """Return a file's CRC-32, which is quick enough to take at every reading."""
    value = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(2**18):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def place(file: Path, group: str, sequence: int, fingerprint: str, first: int = 0) -> None:
    """Rename a finished file into a part."""
    numbers = f"{first:06}-{sequence:06}" if first else f"{sequence:06}"
    file.replace(file.with_name(f"{group}.{numbers}.{fingerprint}.{checksum(file)}.parquet"))


@contextmanager
def writing(folder: Path, group: str, sequence: int, fingerprint: str, first: int = 0) -> Iterator[Path]:
    """Yield a place to write, which becomes a part whole or not at all."""
    finished = folder / f".{uuid.uuid4().hex}.tmp"
    with atomically(finished) as draft:
        yield draft
    place(finished, group, sequence, fingerprint, first)


def is_writable(folder: Path) -> bool:
    """Tell whether this process may add files to a folder."""
    return os.access(folder, os.W_OK, effective_ids=os.access in os.supports_effective_ids)
