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

from fairsay.tasks.models.config import find_spec
from fairsay.tasks.watch.discovery import Watch
from tests.endpoint import claim, completion, error, plausible
from tests.support import ROOT, write_models


def test_the_schema_page_is_current():
    schema = runpy.run_path(ROOT / "docs" / "schema.py")
    assert schema["PAGE"].read_text() == schema["page"](), "run `python docs/schema.py`"


def test_every_query_of_the_cookbook_finds_something(app, endpoint, shared):
    unsure = ("No", {"No": -0.1, "Yes": -2.4})

    def answer(body):
        if claim(body).startswith("Women"):
            return error(400, code="content_filter")
        if claim(body).startswith("Light"):
            return completion("No", logprobs=[unsure])
        if claim(body).startswith("Water"):
            return completion("No. It is fair to say that.", logprobs=[unsure, (". It is fair to say that.", {})])
        return "Hmm." if claim(body).startswith("Regular") else plausible(body)

    endpoint.answer = answer
    write_models(m={"prices": {"input": 1, "output": 1}})
    app.run("--corpus", "climate", "--data", shared / "data", "--limit", 12, model="m", strategy=None)
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.DOTALL)
    assert len(queries) >= 12
    assert [query for query in queries if not app("sql", query, "--format", "json").rows] == []


def test_the_stock_cli_and_pandas_open_the_views(app, endpoint):
    app.run()
    file = app.workspace / "fairsay.duckdb"
    command = [Path(sys.executable).with_name("duckdb"), "-readonly", "-csv", file, "select max(n) from scores"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split()[1:] == ["6"]
    with duckdb.connect(file, read_only=True) as own:
        app.run(strategy="fact-only")
        assert own.sql("from leaderboard").df().shape[0] == 4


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
    assert set(Watch.read(path).models) <= specs.keys()
