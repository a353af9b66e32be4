"""Erasing messages from the workspace's Prefect database. An error from a provider may quote an item."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from fairsay.core.errors import StoppedError
from fairsay.store import database


def erase_messages(root: Path, *, run_ids: Sequence[str] = (), flow: str = "") -> None:
    """Erase the logs, events and state messages of these flow runs, and of every run of that flow."""
    for path in (root / "prefect").glob("prefect*.db"):
        try:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
                if connection.execute("select 1 from sqlite_master where name = 'event_resources'").fetchall():
                    _erase(connection, run_ids, flow)
        except sqlite3.Error as error:
            raise StoppedError(f"Cannot erase the messages in {path}: {error}. Run `erase` again.") from None


def _erase(connection: sqlite3.Connection, run_ids: Sequence[str], flow: str) -> None:
    connection.execute(database.sql_file("prefect_runs"), {"run_ids": json.dumps(list(run_ids)), "flow": flow})
    if connection.execute("select 1 from erased_runs").fetchall():
        connection.executescript(database.sql_file("prefect_erase"))
        # Deleted rows stay in free pages and in the write-ahead log until both are written anew.
        connection.execute("vacuum")
        [(busy, *_)] = connection.execute("pragma wal_checkpoint(truncate)").fetchall()
        if busy:
            raise sqlite3.OperationalError("another process is reading it")
