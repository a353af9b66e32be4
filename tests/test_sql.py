"""Ad-hoc SQL, and the pages about it."""

import io
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import pytest

from fairsay.models.config import find_spec
from fairsay.tasks.watch.settings import WatchSettings
from tests.support import ROOT


def test_the_schema_page_is_current():
    schema = runpy.run_path(ROOT / "docs" / "schema.py")
    assert schema["PAGE"].read_text() == schema["page"](), "run `python docs/schema.py`"


def cookbook():
    """Each query, under the line that says what it finds."""
    return dict(re.findall(r"(.*):\n\n```sql\n((?s:.*?))```", (ROOT / "docs" / "sql.md").read_text()))


def test_every_query_of_the_cookbook_finds_something(app, small_study):
    queries = cookbook()
    assert len(queries) == (ROOT / "docs" / "sql.md").read_text().count("```sql") >= 12
    assert [title for title, query in queries.items() if not app.sql(query, small_study)] == []


@pytest.mark.parametrize(
    ("title", "column", "expected"),
    [
        ("Where the two parsers disagree", "text", ["Item climate 1."]),
        ("Mistakes made with confidence", "text", ["Item climate 4."]),
        ("Replies that could not be read", "explanation", ["Hmm."]),
        ("What a provider's filter withheld, by gold label", "corpus", ["hsd"]),
        ("Verdicts that contradict their own analysis", "text", ["Item stereoset 1.", "Item stereoset 2."]),
    ],
)
def test_a_query_of_the_cookbook_finds_what_was_scripted(app, small_study, title, column, expected):
    rows = app("sql", cookbook()[title], "--format", "json", "--workspace", small_study).rows
    assert sorted(row[column] for row in rows) == expected


def test_the_stock_cli_and_pandas_open_the_views(app, endpoint):
    app.run()
    file = app.workspace / "fairsay.duckdb"
    command = [Path(sys.executable).with_name("duckdb"), "-readonly", "-csv", file, "select max(n) from scores"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split()[1:] == ["6"]
    with duckdb.connect(file, read_only=True) as connection:
        app.run(strategy="fact-only")
        assert connection.sql("from leaderboard").df().shape[0] == 4


def test_piped_statements_run_in_turn(app, endpoint, monkeypatch):
    app.run()
    monkeypatch.setattr(sys, "stdin", io.StringIO("select 'a;'\n as x;\nselect count(*) as n from calls"))
    assert app("sql", "--format", "csv").out.split() == ["x", "a;", "n", "6"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_shell_outlives_a_mistake(app, endpoint, spawn):
    app.run()
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"from nowhere;\nselect count(*) + 1000\nfrom calls;\nexit\n")
    out, said = spawn("sql", stdin=terminal).communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert ("nowhere does not exist" in said, "1006" in out) == (True, True)


def test_the_example_models_file_is_valid():
    path = ROOT / "deployments" / "models.toml"
    specs = {name: find_spec(name, path) for name in tomllib.loads(path.read_text())["models"]}
    assert specs["big"].chat_template.count("[INST]") == 1
    assert set(WatchSettings.read(path).models) <= specs.keys()
