"""A workspace and a panel that the first release made, opened with today's code."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import fairsay
from fairsay.tasks.store import migrations, parts
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import PRIVATE, Workspace
from tests.endpoint import Endpoint, error, plausible, prompt
from tests.support import ROOT, write_corpus, write_models

pytestmark = pytest.mark.slow

RELEASE = "52f7517"
STUDY = ["run", "--model", "m", "--corpus", "sample", "--corpus", "own.jsonl"]
STUDY += ["--strategy", "zero-cls", "--strategy", "few-fp+zero-cls"]
STOPPED = ["run", "--model", "m", "--corpus", "stopped.jsonl", "--strategy", "zero-cls"]
CALIBRATE = ["calibrate", "--corpus", "own.jsonl", "--out", "panel.json"]
CHECK = ["check", "Copper conducts.", "--checker", "panel.json", "--format", "json"]
QUERIES = [
    "select checker_id, corpus, parser, n, n_total, accuracy, f1, accuracy_low from scores order by all",
    "select checker_id, model, strategy, head, variant from checkers order by all",
    "select key, reply, cost from calls order by all",
    "select run_id, status, calls_made, cost, problem from runs order by all",
    "select corpus, item_id, gold, rank, version from items order by all",
]
COLUMNS = "select table_name, column_name, data_type from duckdb_columns() where schema_name = 'main' and not internal"

# One process runs all of the release's commands, as each start would import Prefect again.
RELEASED_SCRIPT = """
import contextlib, io, json, sys
import fairsay, fairsay.cli
commands, queries = json.loads(sys.argv[1])
said = []
for command in commands:
    sys.argv[1:] = command
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            fairsay.cli.main()
        except SystemExit as end:
            said.append([end.code, out.getvalue()])
with fairsay.connect() as connection:
    print(json.dumps([said, [connection.sql(query).fetchall() for query in queries]]))
"""
# It dies at a given rename, which is the only way in which a migration changes anything.
KILLED_SCRIPT = """
import os, pathlib, signal, sys
from fairsay.tasks.store.workspace import Workspace
left, replace = int(sys.argv[1]), pathlib.Path.replace
def counted(*arguments):
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(*arguments)
pathlib.Path.replace = counted
Workspace.open()
"""


@pytest.fixture(scope="module")
def released(prefect_server, tmp_path_factory):
    """The folder in which the release ran, what it printed, and its answers to the queries."""
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("released")
    archive = shutil.which("git") and subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if not archive or archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in git's history")
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    endpoint = Endpoint(lambda body: error(402) if "Stopped 3" in prompt(body) else plausible(body))
    with closing(endpoint), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_models(m={"base_url": endpoint.url, "prices": {"input": 1, "output": 2}, "concurrency": 1})
        write_corpus(40)
        write_corpus([f"Stopped {n}." for n in range(8)], "stopped.jsonl")
        given = json.dumps([[STUDY, STOPPED, CALIBRATE, CHECK], [*QUERIES, COLUMNS]])
        # Without `site`, no editable install can put today's packages in place of the release's.
        path = os.pathsep.join([str(code / "src"), *(entry for entry in sys.path if "site-packages" in entry)])
        command = [sys.executable, "-S", "-c", RELEASED_SCRIPT, given]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path})
        assert done.returncode == 0, done.stderr
        said, (*answers, columns) = json.loads(done.stdout)
        assert [status for status, _ in said] == [0, 3, 0, 0], done.stderr
        assert json.loads(Path("fairsay-workspace/workspace.json").read_text()) == {"format": 1}
        endpoint.answer = plausible
        yield SimpleNamespace(folder=folder, endpoint=endpoint, checked=said[-1][1], answers=answers, columns=columns)


@pytest.fixture
def old(released, monkeypatch, tmp_path):
    """A copy of what the release left, as the working folder."""
    monkeypatch.chdir(shutil.copytree(released.folder, tmp_path / "copy"))
    released.endpoint.take()
    return released


def answers(queries=QUERIES):
    with fairsay.connect() as connection:
        return [[list(row) for row in connection.sql(query).fetchall()] for query in queries]


def test_every_figure_and_column_is_there_and_the_same_commands_make_no_new_call(app, old):
    assert all(old.answers)
    *figures, columns = answers([*QUERIES, COLUMNS])
    assert figures == old.answers
    assert [column for column in old.columns if column not in columns] == []
    app(*STUDY)
    assert answers(QUERIES[:3]) == old.answers[:3]
    [was], [now] = json.loads(old.checked), app(*CHECK).rows
    assert {name: now[name] for name in was} == pytest.approx(was)
    assert old.endpoint.take() == []
    [(paid,)] = app.sql("select calls_made from runs where status = 'stopped'")
    app(*STOPPED)
    assert len(old.endpoint.take()) == 8 - paid < 8
    for root in (app.workspace, app.workspace / PRIVATE):
        assert migrations.pending(root) == []
        assert all(part.checksum for dataset in SCHEMAS for part in parts.listed(root / dataset))


def test_kills_during_the_migration_lose_nothing(old):
    for kills in count():
        status = subprocess.run([sys.executable, "-c", KILLED_SCRIPT, "8"]).returncode
        if status != -signal.SIGKILL:
            break
        assert json.loads(Path("fairsay-workspace/workspace.json").read_text())["format"] == 2
        assert kills < 20
    assert (status, kills > 2) == (0, True)
    assert answers() == old.answers


def test_a_workspace_that_cannot_be_migrated_is_read_as_it_is(old, monkeypatch):
    monkeypatch.setattr(parts, "is_writable", lambda folder: False)
    assert answers() == old.answers
    assert migrations.pending(Path("fairsay-workspace")) == migrations.MIGRATIONS


def test_a_part_that_was_damaged_before_gets_no_checksum(old, caplog):
    path = parts.listed(Path("fairsay-workspace/calls"))[0].path
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 300 + content[304:])
    Workspace.open().tidy()
    assert f"{path.name} was damaged" in caplog.text
