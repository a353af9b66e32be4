"""The first command: how it starts, and how it ends."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fairsay.deployments import database


def test_a_run_on_the_sample_ends_with_verdicts_a_table_and_what_to_try(app, endpoint):
    endpoint.answer = lambda body: "No. It is \x1b[31mnot so."
    result = app("run", "--model=openai:m", "--strategy=zero-cls", "--strategy=few-fp+few-cls")
    assert result.err.count("unacceptable, by few-fp+few-cls (") == 4
    assert ("(right)" in result.err, "(wrong: its label is acceptable)" in result.err) == (True, True)
    assert ["claims", "2", "3", "of", "6", "3", "of", "6"] in [line.split() for line in result.err.splitlines()]
    assert ('fairsay check "' in result.err, "\x1b" in result.err) == (True, False)
    assert [line.split()[0] for line in result.out.splitlines()][:1] == ["checker_id"]
    assert "fairsay check" not in result.out


def test_a_terminal_is_spared_the_long_table(app, endpoint, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    assert app("run", "--model=openai:m", "--strategy=zero-cls").out == ""


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
def test_the_quick_migration_makes_the_database_that_prefect_makes(monkeypatch):
    def content(path):  # SQLAlchemy writes a table's constraints in no fixed order.
        with closing(sqlite3.connect(path)) as db:
            return {frozenset(line.strip(" ,\t") for line in statement.splitlines()) for statement in db.iterdump()}

    database.migrate_in_memory(Path("ours.db"))
    monkeypatch.setenv("PREFECT_SERVER_DATABASE_CONNECTION_URL", "sqlite+aiosqlite:///theirs.db")
    subprocess.run([sys.executable, "-m", "prefect", "server", "database", "upgrade", "-y"], check=True)
    assert content("ours.db") == content("theirs.db")
