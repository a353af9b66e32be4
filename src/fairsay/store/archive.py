"""The file that `export` writes: a zip of a manifest and four Parquet tables."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError, describe, first_line
from fairsay.store import database, parts
from fairsay.store.selection import Selection, corpus_group
from fairsay.store.workspace import Workspace

MANIFEST = "manifest.json"
DATASETS = ("runs", "checkers", "items", "calls")
MOST_BYTES = 8 * 2**30  # Once unpacked.
MOST_MANIFEST_BYTES = 2**27
MOST_ROWS = 20_000_000


class Manifest(BaseModel):
    """What the tables do not say."""

    format: Literal[1] = 1
    fairsay: str
    licences: dict[str, str]  # Of each corpus whose text is inside.
    finished_jobs: list[str]
    too_long: list[str]  # The keys of calls that did not fit their model, which are never stored.


def table(folder: Path, dataset: str) -> Path:
    """Return where a dataset's table lies while an archive is packed or unpacked."""
    (folder / dataset).mkdir(exist_ok=True)
    return folder / dataset / "archive.parquet"


def pack(folder: Path, manifest: Manifest, out: Path) -> None:
    """Write the archive, whole or not at all."""
    with atomically(out) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1), zipfile.ZIP_DEFLATED)
        for dataset in DATASETS:
            archive.write(table(folder, dataset), f"{dataset}.parquet")


def unpack(path: Path, folder: Path) -> Manifest:
    """Copy the tables out under names of our own, so that no name in the archive says where anything is written."""
    too_large = UsageError(f"{path} holds more than {MOST_BYTES // 2**30} GB or {MOST_ROWS:,} rows. Export fewer runs.")
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()]
            if sum(sizes) > MOST_BYTES or archive.getinfo(MANIFEST).file_size > MOST_MANIFEST_BYTES:
                raise too_large
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            for dataset in DATASETS:
                with archive.open(f"{dataset}.parquet") as source, table(folder, dataset).open("wb") as target:
                    shutil.copyfileobj(source, target)
        footers = [pq.read_metadata(table(folder, dataset)) for dataset in DATASETS]
    except ValidationError as error:
        raise UsageError(f"{path} is not from this release's `fairsay export`: {describe(error)[:200]}.") from None
    except (OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException, RuntimeError) as error:
        raise UsageError(f"Cannot read {path} as a file from `fairsay export`: {first_line(error)}") from None
    size = sum(footer.row_group(index).total_byte_size for footer in footers for index in range(footer.num_row_groups))
    if size > MOST_BYTES or sum(footer.num_rows for footer in footers) > MOST_ROWS:
        raise too_large
    return manifest


def selections(workspace: Workspace, chosen: Sequence[dict[str, Any]]) -> Iterator[Selection]:
    """Yield a run's selections, each over the version of the corpus that it read, if that is still stored."""
    with database.connect() as db:
        for entry in chosen:
            for part in reversed(parts.listed(workspace.root / "items", f"{corpus_group(entry['corpus'])}.")):
                query = f"select any_value(version), list(distinct kind) from {database.read(part.path)}"
                [(version, kinds)] = db.sql(query).fetchall()
                if version == entry["version"]:
                    yield Selection(entry["corpus"], version, part.path, frozenset(kinds), entry["item_limit"])
                    break
