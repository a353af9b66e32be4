"""Finding damaged parts, setting them aside in `damaged/`, and saying what is missing because of them."""

import glob
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import duckdb

from fairsay.core.errors import StoppedError
from fairsay.store import parts
from fairsay.store.parts import LOGS, SEED, TOMBSTONE, Part

FOLDER = "damaged"

_CONSEQUENCES = {
    "calls": "Its calls may be missing from `calls` and `costs`, and are paid for again if a run needs them.",
    "runs": "Its records may be missing from `runs`.",
    "items": "Its corpus is missing from every table until a run or `fairsay ingest` reads it again.",
}
_DERIVED = "Tables may lack its rows until the command that made them is run again, which needs no call for them."


def is_intact(path: Path, *, decode: bool = False) -> bool:
    """Check a file against its checksum. One that has none must end as Parquet does and, if asked, decode."""
    part = Part.at(path)
    try:
        if part and part.checksum:
            return parts.checksum(path) == part.checksum
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 4))
            return file.read() == b"PAR1" and (not decode or _decodes(path))
    except FileNotFoundError:  # Another process has just tidied it away.
        return True


def require_intact(paths: Iterable[Path]) -> None:
    """Stop before a damaged part is read, and set it aside so that the next try gets past it."""
    damaged = [path for path in paths if not is_intact(path)]
    for path in damaged:
        set_aside(path)
    if damaged:
        raise StoppedError("\n".join(map(describe, damaged)))


def set_aside(path: Path) -> None:
    """Move a damaged file to `damaged/`. An empty part takes its place, so that an older one does not come back."""
    dataset, part = path.parent, Part.at(path)
    target = dataset.parent / FOLDER / dataset.name
    if not parts.is_writable(dataset):
        raise StoppedError(f"{path} is damaged, and cannot be set aside because the workspace is read-only.")
    if path.name == SEED:
        path.unlink(missing_ok=True)  # It held nothing, and opening the workspace writes it again.
        return
    if part and dataset.name not in LOGS:
        with parts.writing(dataset, part.group, part.sequence, TOMBSTONE) as draft:
            shutil.copyfile(dataset / SEED, draft)
        if part.fingerprint == TOMBSTONE and is_intact(path):  # It has just been written again.
            return
    target.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # Another process has just found it too.
        path.replace(target / path.name)


def describe(path: Path) -> str:
    """Say that a file was set aside, and what follows from that."""
    name = f"{path.parent.name}/{path.name}"
    if path.name == SEED:
        return f"{name} was damaged. It held no rows, and nothing is lost."
    return f"{name} was damaged, and is now in {FOLDER}/. {_CONSEQUENCES.get(path.parent.name, _DERIVED)}"


def unmended(root: Path) -> list[Path]:
    """List the parts in `damaged/` whose rows have not been made again."""
    missing = []
    for path in sorted((root / FOLDER).glob("*/*.parquet")):
        part, dataset = Part.at(path), root / path.parent.name
        if part is None or not dataset.is_dir():
            continue
        current = parts.live(parts.listed(dataset, f"{part.group}."))
        if dataset.name in LOGS or any(other.fingerprint == TOMBSTONE for other in current):
            missing.append(path)
    return missing


def _decodes(path: Path) -> bool:
    with duckdb.connect() as connection:
        try:
            # A path that is given as a value is still read as a glob.
            connection.execute("select max(hash(columns(*))) from read_parquet(?)", [glob.escape(str(path))])
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, UnicodeDecodeError):  # The message of the first may quote damaged bytes.
            return not path.exists()
    return True
