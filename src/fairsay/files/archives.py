"""A corpus's files, whether they come loose, gzipped or in an archive."""

import gzip
import io
import json
import tarfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

Record = dict[str, Any]


def members(path: Path, *patterns: str) -> dict[str, bytes]:
    """Read an archive's files that match a pattern, or the file itself if it is no archive. Nothing goes to disk."""

    def wanted(name: str) -> bool:
        return not Path(name).name.startswith(".") and any(fnmatch(f"/{name}", f"*/{p}") for p in patterns)

    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            return {name: zipped.read(name) for name in zipped.namelist() if wanted(name)}
    if path.name.endswith((".tar.gz", ".tgz")):
        with tarfile.open(path) as tarred:
            files = ((entry.name, tarred.extractfile(entry)) for entry in tarred if wanted(entry.name))
            return {name: file.read() for name, file in files if file}
    raw = path.read_bytes()
    return {path.name.removesuffix(".gz"): gzip.decompress(raw) if path.suffix == ".gz" else raw}


def member(path: Path, *patterns: str) -> tuple[str, bytes]:
    """Read the first matching file, by name, and return its name and content."""
    found = members(path, *patterns)
    if not found:
        raise ValueError(f"it holds no {' or '.join(patterns)}")
    return min(found.items())


def records(name: str, raw: bytes) -> list[Record]:
    """Read the rows of a Parquet, JSON Lines or CSV file."""
    if name.endswith(".parquet"):
        return list(pq.read_table(io.BytesIO(raw)).to_pylist())
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in raw.splitlines() if line.strip()]
    return [{str(name): cell for name, cell in row.items()} for row in table(raw).to_dict("records")]


def table(raw: bytes) -> pd.DataFrame:
    """Read a CSV file with every cell as text, so that `NA` and `007` survive."""
    return pd.read_csv(io.BytesIO(raw), dtype=str, keep_default_na=False, encoding="utf-8-sig")
