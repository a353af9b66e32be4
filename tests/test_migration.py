"""Workspaces, checkers' files, exports and scripts that each release made or ran, with today's code."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import fairsay
from fairsay.store import migrations, parts
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import PRIVATE, Workspace
from tests import tiny, user_script
from tests.endpoint import Endpoint, error, plausible, prompt
from tests.results import roughly
from tests.support import ROOT, write_corpus, write_models

pytestmark = pytest.mark.slow

STUDY = "run --model m --corpus sample --corpus own.jsonl --strategy zero-cls --strategy few-fp+zero-cls"
STOPPED = "run --model m --corpus stopped.jsonl --strategy zero-cls"
CASCADE = "check --file new.jsonl --checker head.json --escalate panel.json --explain none"
BY_SENTENCE = "check --file new.jsonl --model m --strategy fact-only --by sentence --reasons"
# The commands that write a checker's file. Today's may fit differently, so a test keeps the release's files.
FITS = {
    "52f7517": ["calibrate --corpus own.jsonl --out panel.json"],
    "ede7c59": [
        "calibrate --corpus own.jsonl --out panel.json",
        "train --corpus prose.jsonl --split all --model tiny --out head.json",
        "calibrate --corpus prose.jsonl --checker panel.json --by sentence --out sentences.json",
    ],
}
# The commands that print the same in the release and today.
USES = {"52f7517": [STUDY, "check --file new.jsonl --checker panel.json", "check --file new.jsonl --model m"]}
USES["ede7c59"] = [
    STUDY,
    "check --file new.jsonl --checker panel.json",
    "check --file new.jsonl --checker sentences.json",
    "check --file new.jsonl --checker head.json --explainer m",
    CASCADE,
    BY_SENTENCE,
    "run --corpus new.jsonl --checker head.json --escalate panel.json",
    "run --corpus new.jsonl --model m --strategy fact-only --by sentence --reasons",
]
FITS["a0164fe"] = [*FITS["ede7c59"], "train --corpus prose.jsonl --split all --model tiny --reasons --out reasons.json"]
USES["a0164fe"] = [*USES["ede7c59"], "check --file new.jsonl --checker reasons.json --explain none"]
FIGURES = [
    "select checker_id, corpus, parser, n, n_total, accuracy, f1, accuracy_low from scores order by all",
    "select checker_id, model, strategy, head, variant from checkers order by all",
    "select key, reply, cost from calls order by all",
    "select checker_id, corpus, item_id, parser, verdict, outcome, score from verdicts order by all",
]
RECORDS = [
    "select run_id, status, calls_made, cost, problem from runs order by all",
    "select corpus, item_id, gold, rank, version from items order by all",
]
QUERIES = {"52f7517": [*FIGURES, *RECORDS]}
QUERIES["ede7c59"] = [
    *QUERIES["52f7517"],
    "select run_id, model, stage, outcome, cost from check_calls order by all",
    "select checker_id, corpus, item_id, parser, reason from verdicts where reason is not null order by all",
    "select run_id, status, calls_made, cost from check_runs order by all",
    "select run_id, row, text, checker_id, verdict, score, reason, spans from checked order by all",
]
QUERIES["a0164fe"] = QUERIES["ede7c59"]
COLUMNS = "select table_name, column_name, data_type from duckdb_columns() where schema_name = 'main' and not internal"
PAID = "select (select count(*) from calls), (select count(*) from check_calls)"

# One process runs all of a release's commands, as each start would import Prefect again.
RELEASED_SCRIPT = """
import contextlib, io, json, runpy, sys
import fairsay, fairsay.cli, pytest
tests, commands, function, queries = json.loads(sys.argv[1])
runpy.run_path(f"{tests}/plain_flows.py")["leave_prefect_out"](pytest.MonkeyPatch())
said = {}
for command in commands:
    sys.argv[1:] = [*command.split(), "--format=json"]
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            fairsay.cli.main()
        except SystemExit as end:
            said[command] = [end.code, json.loads(out.getvalue())]
returned = runpy.run_path(f"{tests}/user_script.py")[function]()
if hasattr(fairsay, "export"):
    fairsay.export("export.zip")
with fairsay.connect() as connection:
    print(json.dumps([said, returned, [connection.execute(query).fetchall() for query in queries]]))
"""
# It dies at a given rename, which is the only way in which a migration changes anything.
KILLED_SCRIPT = """
import os, pathlib, signal, sys
from fairsay.store.workspace import Workspace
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


def answer(body):
    return "false" if "- false:" in json.dumps(body["messages"]) else plausible(body)


def write_inputs(endpoint):
    priced = {"base_url": endpoint.url, "prices": {"input": 1, "output": 2}, "concurrency": 1}
    write_models(m=priced, tiny={"model": tiny.language_model(Path("tiny").absolute()), "dtype": "float32"})
    write_corpus(40)
    write_corpus([f"Stopped {n}." for n in range(8)], "stopped.jsonl")
    prose = [f"The farm has {n} cows. Do they graze by the river? Some do!" for n in range(36)]
    write_corpus(prose[:24], "prose.jsonl")
    write_corpus(prose[24:], "new.jsonl")


@contextmanager
def run_release(commit, function, tmp_path_factory):
    """Yield the folder in which a release ran, what its commands and a script gave, and its answers to the queries."""
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("released")
    archive = shutil.which("git") and subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if not archive or archive.returncode:
        pytest.skip(f"needs commit {commit} in git's history")
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    with closing(Endpoint(lambda body: error(402) if "Stopped 3" in prompt(body) else answer(body))) as endpoint:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            write_inputs(endpoint)
        commands = list(dict.fromkeys([STUDY, STOPPED, *FITS[commit], *USES[commit]]))
        given = json.dumps([str(ROOT / "tests"), commands, function.__name__, [*QUERIES[commit], COLUMNS]])
        # Without `site`, no editable install can put today's packages in place of the release's.
        path = os.pathsep.join([str(code / "src"), *(entry for entry in sys.path if "site-packages" in entry)])
        command = [sys.executable, "-S", "-c", RELEASED_SCRIPT, given]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
        )
        assert done.returncode == 0, done.stderr[-2000:]
        said, returned, (*answers, columns) = json.loads(done.stdout)
        assert {command: status for command, (status, _) in said.items() if status} == {STOPPED: 3}, done.stderr[-2000:]
        endpoint.answer = answer
        yield SimpleNamespace(
            commit=commit,
            folder=folder,
            endpoint=endpoint,
            printed={command: rows for command, (_, rows) in said.items()},
            script=function,
            returned=returned,
            answers=answers,
            columns=columns,
        )


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    with run_release("52f7517", user_script.for_the_first_release, tmp_path_factory) as release:
        assert json.loads((release.folder / "fairsay-workspace/workspace.json").read_text()) == {"format": 1}
        yield release


@pytest.fixture(scope="session")
def second_release(tmp_path_factory):
    with run_release("ede7c59", user_script.for_the_second_release, tmp_path_factory) as release:
        yield release


@pytest.fixture(scope="session")
def third_release(tmp_path_factory):
    with run_release("a0164fe", user_script.for_the_second_release, tmp_path_factory) as release:
        yield release


@pytest.fixture
def old(request, monkeypatch, tmp_path):
    """A copy of what a release left, as the working folder. The release is the first unless a test names one."""
    release = request.getfixturevalue(getattr(request, "param", "first_release"))
    monkeypatch.chdir(shutil.copytree(release.folder, tmp_path / "copy"))
    release.endpoint.take()
    return release


def of_releases(*names):
    return pytest.mark.parametrize("old", [f"{name}_release" for name in names], indirect=True)


def answers(queries=QUERIES["52f7517"], workspace=None):
    with fairsay.connect(workspace) as connection:
        return [[list(row) for row in connection.execute(query).fetchall()] for query in queries]


@of_releases("first", "second", "third")
def test_every_figure_and_column_is_there_and_the_same_commands_give_the_same_with_no_new_call(app, old):
    assert all(old.answers)
    *figures, columns, paid = answers([*QUERIES[old.commit], COLUMNS, PAID])
    assert figures == old.answers
    assert [column for column in old.columns if column not in columns] == []
    for command in USES[old.commit]:
        rows, released = app(*command.split(), "--format=json").rows, old.printed[command]
        assert (list(rows[0]), rows) == (list(released[0]), roughly(released)), command
    assert old.script() == roughly(old.returned)
    assert answers(FIGURES) == roughly(old.answers[: len(FIGURES)])
    for command in FITS[old.commit]:
        app(*command.replace("--out ", "--split all --out todays-").split())  # As the changelog says of `calibrate`.
    assert (old.endpoint.take(), answers([PAID])) == ([], [paid])

    [(made,)] = app.sql("select calls_made from runs where status = 'stopped'")
    app(*STOPPED.split())
    assert len(old.endpoint.take()) == 8 - made < 8
    for root in (app.workspace, app.workspace / PRIVATE):
        assert migrations.pending(root) == []
        assert all(part.checksum for dataset in SCHEMAS for part in parts.listed(root / dataset))


@of_releases("second")
def test_the_second_releases_checks_took_every_way_that_they_are_to_test(old):
    cascade, by_sentence = old.printed[CASCADE], old.printed[BY_SENTENCE]
    assert {row["escalated"] for row in cascade} == {True, False}
    assert {(len(row["spans"]), row["reason"]) for row in by_sentence} >= {(3, "false")}
    assert {head for _, _, _, head, _ in old.answers[1]} >= {"fitted", "cascade", "spans"}


@of_releases("second", "third")
def test_an_export_gives_its_figures_and_its_calls_to_a_new_workspace(app, old):
    app("import", "export.zip", "--workspace", "received")
    assert answers(FIGURES, "received") == roughly(old.answers[: len(FIGURES)])
    for command in (command for command in USES[old.commit] if command.startswith("run")):
        done = app(*command.split(), "--workspace=received", "--format=json")
        assert (done.rows, ": 0 calls made" in done.err) == (roughly(old.printed[command]), True), command
    assert old.endpoint.take() == []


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
