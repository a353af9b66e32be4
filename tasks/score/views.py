"""The workspace's DuckDB file. It holds views over the parts, so it shows new ones without being written."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb

from fairsay import data
from fairsay.tasks.files.atomic import atomically
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.store import database
from fairsay.tasks.store.database import Connection, literal, pattern
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import Workspace

FILE = "fairsay.duckdb"
SQL = Path(__file__).parent / "sql"
PUBLISHED = Path(data.__file__).parent / "published.csv"


def definitions() -> dict[str, str]:
    """Each view's query, after those that it reads."""
    queries = {path.stem: path.read_text(encoding="utf-8") for path in sorted(SQL.glob("*.sql"))}
    reads = {name: {*re.findall(r"(?:from|join) (\w+)\s", query)} & {*queries} for name, query in queries.items()}
    return {name: queries[name] for name in TopologicalSorter(reads).static_order()}


def connect(workspace: Workspace) -> Connection:
    """Read-only, and safe to keep open during a run. The file is written anew after a move or an upgrade."""
    path = workspace.root / FILE
    stamp = digest(list(_statements(workspace)), PUBLISHED.read_text(encoding="utf-8"))
    with suppress(duckdb.Error):
        connection = database.connect(path, read_only=True)
        if connection.sql("from stored.stamp").fetchall() == [(stamp,)]:
            return connection
        connection.close()
    try:
        _write(path, workspace, stamp)
        return database.connect(path, read_only=True)
    except (OSError, duckdb.IOException, duckdb.ConnectionException):
        # The workspace is read-only, or this process holds its file open for writing.
        connection = database.connect()
        _define(connection, workspace)
        return connection


@contextmanager
def reading(workspace: Workspace, **variables: str | None) -> Iterator[Connection]:
    """The views read the variables `run`, `parser` and `published`, as docs/sql.md describes."""
    with workspace.guard(), connect(workspace) as connection:
        for name, value in variables.items():
            if value is not None:
                connection.execute(f"set variable {name} = {literal(value)}")
        yield connection


def _write(path: Path, workspace: Workspace, stamp: str) -> None:
    """By rename, since any reader blocks a writer."""
    # Built elsewhere, as DuckDB cannot write a database under a path with a question mark in it.
    with tempfile.TemporaryDirectory(prefix="fairsay-") as folder, atomically(path) as draft:
        with database.connect(Path(folder) / FILE) as connection:
            _define(connection, workspace)
            connection.execute(f"create view stored.stamp as select '{stamp}' as stamp")
        shutil.copyfile(Path(folder) / FILE, draft)


def _define(connection: Connection, workspace: Workspace) -> None:
    columns = dict.fromkeys(PUBLISHED.read_text(encoding="utf-8").partition("\n")[0].split(","), "varchar")
    columns |= {"table": "integer", "value": "double"}
    source = f"read_csv({pattern(PUBLISHED)}, header = true, auto_detect = false, columns = {columns})"
    connection.execute(f"begin; create schema stored; create table stored.published as from {source}")
    connection.execute(";\n".join([*_statements(workspace), "commit"]))


def _statements(workspace: Workspace) -> Iterator[str]:
    for dataset in SCHEMAS:
        parts = pattern(workspace.root / dataset, "*.parquet")
        # Calls are never superseded.
        newest = rf"filename in (select max(file) from glob({parts}) group by split_part(parse_filename(file), '.', 1))"
        yield (
            f"create view stored.{dataset} as from {database.read(workspace.root / dataset)} "
            f"where {'true' if dataset == 'calls' else newest}"
        )
    yield (SQL.parent / "macros.sql").read_text(encoding="utf-8")
    for name, query in definitions().items():
        yield f"create view {name} as {query}"
