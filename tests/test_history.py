"""What a past run gave and what it cost, whatever has happened since."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest

import fairsay
from fairsay.core.errors import StoppedError, UsageError
from fairsay.files.layout import Layout
from fairsay.plan.options import RunOptions
from fairsay.store import attempts, corpus_files, journal
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.stage import corpus_name, ingest
from fairsay.tasks.run.state import Run, UnfinishedRunError
from tests.results import age
from tests.support import write_corpus


def write(path, texts):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_corpus(texts, path)


def stored_as(path, workspace=None):
    workspace = Workspace.open(workspace)
    ingest(workspace, str(Path(path).resolve()), None, Layout())
    return corpus_name(workspace, path)


def sql(query):
    with fairsay.connect() as connection:
        return connection.sql(query).fetchall()


def test_a_file_keeps_its_corpus_when_edited_or_moved_and_a_namesake_gets_another():
    assert stored_as(write("jan/data.jsonl", ["a", "b"])) == "data.jsonl"
    assert stored_as(write("feb/data.jsonl", ["a", "c", "d"])) == "feb/data.jsonl"
    assert stored_as(write("old/feb/data.jsonl", ["e"])) == "old/feb/data.jsonl"
    assert stored_as(write("jan/data.jsonl", ["f", "g", "h", "i"])) == "data.jsonl"
    Path("feb").rename("mar")
    assert stored_as("mar/data.jsonl") == "feb/data.jsonl"
    assert stored_as(write("feb/data.jsonl", ["j", "k"])) == f"{Path.cwd().name}/feb/data.jsonl"
    assert corpus_name(Workspace.open(), "data.jsonl") == "data.jsonl"
    assert sql("select count(*) from items group by corpus order by all") == [(1,), (2,), (3,), (4,)]


def test_a_file_that_moves_with_its_workspace_keeps_its_corpus_though_edited():
    stored_as(write("one/data.jsonl", ["a"]), "one/workspace")
    shutil.copytree("one", "two")
    assert stored_as(write("two/data.jsonl", ["b"]), "two/workspace") == "data.jsonl"


def test_a_corpus_with_no_recorded_file_belongs_to_the_one_that_has_its_texts():
    stored_as(write("jan/data.jsonl", ["a", "b", "c"]))
    (Workspace.open().root / corpus_files.FILE).unlink()
    assert stored_as(write("feb/data.jsonl", ["a", "x"])) == "feb/data.jsonl"
    assert stored_as(write("jan/data.jsonl", ["a", "b", "y"])) == "data.jsonl"


def test_a_past_run_gives_what_it_gave_after_a_namesake_an_edit_and_a_day(app, endpoint):
    def scores(*arguments):
        found = app("table", "scores", "--parser", "robust", "--format", "json", *arguments).rows
        return [(row["corpus"], row["n"], row["n_total"], row["accuracy"]) for row in found]

    endpoint.answer = lambda body: "No."
    bad = [{"text": f"Statement {n}.", "gold": "unacceptable" if n else "acceptable"} for n in range(10)]
    app.run(corpus=write("jan/data.jsonl", bad))
    [(first,)] = app.sql("select run_id from runs")
    stored_as(write("feb/data.jsonl", bad[:1]))
    assert scores() == [("data.jsonl", 10, 10, 0.9)]
    edited = write("jan/data.jsonl", ["Statement 1.", "Statement 2.", "Another.", "A last one."])
    assert "data.jsonl has changed" in app.run(corpus=edited).err
    age(app.workspace)
    Workspace.open().tidy()
    assert scores("--run", first[:8]) == [("data.jsonl", 10, 10, 0.9)]
    assert scores("--run", "last") == scores() == [("data.jsonl", 4, 4, 0.5)]


def attempt(run_id, calls, ending=None):
    """Make calls that cost a quarter each, and end as told."""
    workspace = Workspace.open()
    started = Run.started(workspace, run_id, RunOptions())
    with suppress(StoppedError, KeyboardInterrupt), started as run, run.recorded([], []):
        run.account.open("m", "1")
        with journal.turn(workspace, "model", "m") as log:
            for _ in range(calls):
                log.append({"run_id": run_id, "cost": 0.25, "made_at": time.time()})
        if ending:
            raise ending


def killed_attempt(run_id, calls):
    """Leave what a kill leaves: the record of a start, and a journal that is not sealed."""
    workspace = Workspace.open()
    attempts.record_start(workspace, {"run_id": run_id, "status": "started", "started_at": time.time()})
    log = journal.Journal(workspace, "model")
    for _ in range(calls):
        log.append({"run_id": run_id, "cost": 0.25, "made_at": time.time()})
    log._file.close()


def test_runs_and_calls_agree_however_the_attempts_ended():
    attempt("retried", 1, KeyboardInterrupt())
    killed_attempt("retried", 2)
    attempt("retried", 3, StoppedError("Spent."))
    attempt("retried", 4)
    killed_attempt("killed", 5)
    assert sql("select run_id, status, calls_made, cost, json_array_length(stages) from runs") == [
        ("retried", "completed", 10, 2.5, 3),
        ("killed", "stopped", 5, 1.25, 0),
    ]
    assert sql("select count(*), sum(cost) from calls group by run_id order by 1") == [(5, 1.25), (10, 2.5)]
    assert sql("select attempt, calls_made, problem from attempts where run_id = 'retried'") == [
        (1, 1, "KeyboardInterrupt"),
        (2, 2, attempts.KILLED),
        (3, 3, "Spent."),
        (4, 4, None),
    ]


def test_a_live_run_is_not_taken_for_a_killed_one():
    with Run.started(Workspace.open(), "live", RunOptions()) as run, run.recorded([], []):
        assert sql("select status, calls_made from runs") == [("started", None)]


def test_an_excerpt_reaches_the_user_and_not_the_record():
    started = Run.started(Workspace.open(), "run", RunOptions())
    with pytest.raises(UnfinishedRunError) as raised, started as run, run.recorded([], []), run.continue_on_error():
        raise UsageError("No text column.", excerpt="The first row is: secret")
    assert raised.value.with_excerpt() == "No text column.\nThe first row is: secret"
    assert sql("select problem from runs") == [("No text column.",)]
