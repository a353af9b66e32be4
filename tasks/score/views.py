"""The workspace's DuckDB file. It holds views over the parts, so it shows new ones without being written."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb

from fairsay.core.atomic import atomically
from fairsay.core.errors import StoppedError
from fairsay.core.hashing import digest
from fairsay.data import DATA
from fairsay.store import damage, database, locks, parts
from fairsay.store.database import Connection, literal, pattern
from fairsay.store.migrations import UNFINISHED
from fairsay.store.parts import LOGS, SEED
from fairsay.store.schemas import SCHEMAS, empty_select
from fairsay.store.workspace import PRIVATE, Workspace

FILE = database.VIEWS_FILE
SQL = Path(__file__).parent / "sql"
PUBLISHED = DATA / "published.csv"


def definitions() -> dict[str, str]:
    """Return each view's query, after those that it reads."""
    queries = {path.stem: path.read_text(encoding="utf-8") for path in sorted(SQL.glob("*.sql"))}
    reads = {name: {*re.findall(r"(?:from|join) (\w+)\s", query)} & {*queries} for name, query in queries.items()}
    return {name: queries[name] for name in TopologicalSorter(reads).static_order()}


def connect(workspace: Workspace) -> Connection:
    """Check the parts, and open the views read-only. The connection can stay open during a run."""
    with workspace.guard():
        _check_parts(workspace)
        _recover_killed_runs(workspace.root)
        _recover_killed_runs(workspace.root / PRIVATE)
        connection = _open(workspace)
        if (workspace.root / "locks" / locks.DELETION).exists():
            with suppress(OSError), workspace.lock(locks.DELETION):
                pass  # The deletion that began before this connection is over, and no other begins while it is open.
        return connection


@contextmanager
def reading(workspace: Workspace, **variables: str | None) -> Iterator[Connection]:
    """Connect, and set the views' variables `run`, `parser` and `published`, which docs/sql.md describes."""
    with workspace.guard(), connect(workspace) as connection:
        for name, value in variables.items():
            if value is not None:
                connection.execute(f"set variable {name} = {literal(value)}")
        yield connection


def _check_parts(workspace: Workspace) -> None:
    """A reader stops at new damage, unless it can mend it, and is warned for as long as rows are missing."""
    found = workspace.set_aside_damaged()
    if any(path.parent.name == "verdicts" for path in found):
        from fairsay.tasks.score.stage import score  # It imports PyArrow, which would slow every query's start.

        score(workspace)
    if found and workspace.for_reading:
        missing = {path.name for path in damage.unmended(workspace.root)}
        if lost := [path for path in found if path.name in missing]:
            raise StoppedError("\n".join(map(damage.describe, lost)))
    if found or workspace.for_reading:
        workspace.warn_of_damage(found)


def _recover_killed_runs(root: Path) -> None:
    """What a killed run paid for shows in `calls` and `runs` without waiting for the next run."""
    if parts.is_writable(root) and (any(root.glob("journal/*/*.jsonl")) or any(root.glob(f"{UNFINISHED}/*"))):
        from fairsay.store import attempts  # It imports PyArrow, which would slow every query's start.

        with suppress(OSError):  # A full disk must not keep anyone from reading.
            attempts.recover(Workspace.open(root, create=False))


def _open(workspace: Workspace) -> Connection:
    """The file is written anew after a move or an upgrade."""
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


def _write(path: Path, workspace: Workspace, stamp: str) -> None:
    """Replace the file by a rename, since any reader blocks a writer."""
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
        if dataset != "checked":
            yield _view(f"stored.{dataset}", _live_rows(workspace.root, dataset))
    private = workspace.root / PRIVATE
    for dataset in LOGS:
        exists = (private / dataset / SEED).exists()  # A glob with no match is an error.
        query = _live_rows(private, dataset) if exists else empty_select(SCHEMAS[dataset])
        yield _view(f"stored.private_{dataset}", query)
    all_items = database.scan(pattern(workspace.root / "items", "*.parquet"), SCHEMAS["items"])
    yield _view("stored.item_versions", f"select *, filename as part from {all_items}")
    for name in ("stored.sql", "macros.sql"):
        yield (SQL.parent / name).read_text(encoding="utf-8")
    for name, query in definitions().items():
        yield _view(name, query)


def _view(name: str, query: str) -> str:
    """Define a view without binding it. A query binds those that it reads, and binding all takes most of a second."""
    return f"create view {name} with (defer_binding) as {query}"


def _live_rows(root: Path, dataset: str) -> str:
    files, schema = pattern(root / dataset, "*.parquet"), SCHEMAS[dataset]
    live = database.sql_file("live_log_parts" if dataset in LOGS else "live_parts")
    first_column, first_type = next(iter(schema.items()))
    # DuckDB lists a glob where it is first named. The empty branch has the live parts listed before the scan's
    # files, or else a part that lands in between would be chosen but not read, and its group would have no rows.
    return f"""
        with files as (from glob({files})), live as not materialized ({live})
        select null::{first_type} as {first_column} from live where false
        union all by name
        from {database.scan(files, schema)} where filename in (from live)
    """
