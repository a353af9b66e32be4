"""DuckDB connections, and paths as SQL."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb

from fairsay.store import damage, parts
from fairsay.store.schemas import SCHEMAS, Schema

Connection = duckdb.DuckDBPyConnection

VIEWS_FILE = "fairsay.duckdb"


def connect(file: Path | str = ":memory:", *, read_only: bool = False) -> Connection:
    """Open a DuckDB database that downloads nothing and prints nothing."""
    connection = duckdb.connect(file, read_only)
    # Not as `config`: a user's connection to the same file, in this process, would then be refused.
    connection.execute("set autoinstall_known_extensions = false; set enable_progress_bar = false")
    return connection


def shared() -> Connection:
    """Connect to the process's one empty database, for a brief query that creates nothing but temporary views.

    Opening a database takes longer than most such queries.
    """
    return _shared_database(os.getpid()).cursor()


@cache
def _shared_database(process: int) -> Connection:
    """Open the database of a process. A forked child needs its own, as it lacks the threads of its parent's."""
    connection = connect()
    connection.execute("set enable_external_file_cache = false")  # Erased text must not stay in memory.
    return connection


@contextmanager
def scratch() -> Iterator[Connection]:
    """Open a database for one step of work. It spills to disk, so memory does not grow with the corpus."""
    with tempfile.TemporaryDirectory(prefix="fairsay-") as spill, connect() as connection:
        connection.execute(f"set temp_directory = {literal(spill)}; set enable_external_file_cache = false")
        threads = min(4, connection.sql("select current_setting('threads')").fetchall()[0][0])
        connection.execute(f"set threads = {threads}; set memory_limit = '{128 + 128 * threads}MB'")
        yield connection


def sql_file(name: str) -> str:
    """Return the text of a query in the store's `sql/`."""
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def literal(value: object) -> str:
    """Quote a value as an SQL string."""
    return "'" + str(value).replace("'", "''") + "'"


def pattern(path: Path, inside: str = "") -> str:
    """Quote a path, and a glob inside it, for DuckDB, which reads every path as a glob."""
    return literal(Path(glob.escape(str(path))) / inside)


def read(*paths: Path) -> str:
    """Return SQL for Parquet files as one table. A dataset's folder stands for its live parts.

    Parts are checked against their checksums. They get the columns that `schemas.py` has today, with NULL in those
    that an older part lacks.
    """
    files = []
    for path in paths:
        if path.is_dir():
            files += [path / parts.SEED, *(part.path for part in parts.live(parts.listed(path)))]
        else:
            files.append(path)
    schema = SCHEMAS.get(files[0].parent.name)
    if schema:
        damage.require_intact(files)
    return scan(f"[{', '.join(map(pattern, files))}]", schema)


def scan(patterns: str, schema: Schema | None) -> str:
    """Return SQL that reads the files of quoted patterns, unchecked, with the schema's columns if there is one."""
    if schema is None:
        return f"read_parquet({patterns}, hive_partitioning = false)"
    # `union_by_name` would do the same, but it opens every file before a query starts.
    columns = (f"'{name}': {{name: '{name}', type: '{type_}', default_value: null}}" for name, type_ in schema.items())
    return f"read_parquet({patterns}, hive_partitioning = false, schema = map {{{', '.join(columns)}}})"


def copy(connection: Connection, query: str, path: Path) -> None:
    """Write a query's result to a Parquet file."""
    options = "format parquet, compression zstd, row_group_size 20000, use_tmp_file false"
    connection.execute(f"copy ({query}) to {literal(path)} ({options})")
