"""DuckDB connections, and paths as SQL."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fairsay.tasks.store.schemas import SCHEMAS

Connection = duckdb.DuckDBPyConnection


def connect(file: Path | str = ":memory:", *, read_only: bool = False) -> Connection:
    connection = duckdb.connect(file, read_only)
    # Not as `config`: a user's own connection to the same file, in this process, would then be refused.
    connection.execute("set autoinstall_known_extensions = false; set enable_progress_bar = false")
    return connection


@contextmanager
def scratch() -> Iterator[Connection]:
    """A database for one step of work. It spills to disk, so memory does not grow with the corpus."""
    with tempfile.TemporaryDirectory(prefix="fairsay-") as spill, connect() as connection:
        connection.execute(f"set temp_directory = {literal(spill)}; set enable_external_file_cache = false")
        threads = min(4, connection.sql("select current_setting('threads')").fetchall()[0][0])
        connection.execute(f"set threads = {threads}; set memory_limit = '{128 + 128 * threads}MB'")
        yield connection


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def pattern(path: Path, inside: str = "") -> str:
    """DuckDB reads every path as a glob."""
    return literal(Path(glob.escape(str(path))) / inside)


def read(*paths: Path) -> str:
    """Return SQL for the paths as one table. A folder stands for all its files.

    Parts of a dataset get the columns that `schemas.py` has today, with NULL in those that an older part lacks.
    """
    names = ", ".join(pattern(path, "*.parquet" if path.is_dir() else "") for path in paths)
    dataset = (paths[0] if paths[0].is_dir() else paths[0].parent).name
    # `union_by_name` would do the same, but it opens every file before a query starts.
    columns = ", ".join(
        f"'{name}': {{name: '{name}', type: '{type_}', default_value: null}}"
        for name, type_ in SCHEMAS.get(dataset, {}).items()
    )
    schema = f", schema = map {{{columns}}}" if columns else ""
    return f"read_parquet([{names}], hive_partitioning = false{schema})"


def copy(connection: Connection, query: str, path: Path) -> None:
    options = "format parquet, compression zstd, row_group_size 20000, use_tmp_file false"
    connection.execute(f"copy ({query}) to {literal(path)} ({options})")
