"""Whole commands that are stopped from outside, and waits that end when their run is suspended."""

import asyncio
import signal
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from fairsay.core import suspension
from fairsay.models.backends.openai import live, trouble
from fairsay.store import journal
from fairsay.store.workspace import Workspace
from tests import faults
from tests.endpoint import error, plausible
from tests.metered import Metered
from tests.support import until, write_corpus

RUN = ["run", "--model=openai:m", "--strategy=few-fp+zero-cls", "--concurrency", 4]


@pytest.mark.slow
def test_with_no_server_signals_lose_only_calls_in_flight_and_each_stage_is_a_recorded_task(app, endpoint, spawn):
    """One workspace is stopped in three ways and then finished, as each command must start a server of its own."""
    corpus = f"--corpus={write_corpus(100)}"
    for stops, number in enumerate([signal.SIGINT, signal.SIGTERM, signal.SIGKILL], start=1):
        endpoint.calls = 0
        endpoint.answer = lambda body: plausible(body) if endpoint.calls <= 20 else asyncio.sleep(600)
        process = spawn(*RUN, corpus, alone=True)
        until(lambda: endpoint.calls == 24)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        said = process.communicate(timeout=60)[1]
        assert children
        if number == signal.SIGKILL:
            until(lambda children=children: not any(map(is_alive, children)))
        else:
            assert (process.returncode, "same command resumes" in said) == (128 + number, True), said
            assert ("Traceback" in said, [child for child in children if child.is_running()]) == (False, [])
        assert app.sql("select status, calls_made from runs") == [("stopped", 20)] * stops
        assert app.sql("select count(*) from calls") == [(20 * stops,)]

    endpoint.answer = plausible
    both = [*RUN, "--model=openai:done", corpus, "--corpus=sample"]
    app.run("--corpus=sample", model="openai:done", corpus="own.jsonl", strategy="few-fp+zero-cls")
    endpoint.take()
    process = spawn(*both, alone=True)
    resumed, said = process.communicate()
    assert (process.returncode, "Traceback" in said, len(endpoint.take())) == (0, False, 2 * 106 - 60), said
    assert resumed == app(*both, "--workspace", "unbroken").out
    query = "from verdicts order by checker_id, corpus, item_id, parser"
    assert app.sql(query) == app.sql(query, "unbroken")

    [(run_id,)] = app.sql("select run_id from runs order by started_at desc limit 1")
    with closing(sqlite3.connect(app.workspace / "prefect" / "prefect.db")) as db:
        query = "select name, state_name from task_run where flow_run_id = ? order by start_time"
        tasks = db.execute(query, [run_id]).fetchall()
    stages = [*(f"stage {number}: {{}} on own.jsonl, sample" for number in (1, 2)), "parse {}", "score {}"]
    assert tasks == [
        ("ingest own.jsonl", "Cached"),
        ("ingest sample", "Cached"),
        *((stage.format("openai:m"), "Completed") for stage in stages),
        *((stage.format("openai:done"), "Cached") for stage in stages),
        ("publish", "Completed"),
    ]


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_faults_kills_and_a_second_process_change_no_table(prefect_server):
    result = faults.fault_run(calls=800, kills=2)
    assert (result.calls, result.same_tables) == (800, True)
    assert result.faults > 40
    assert result.repeated <= result.kills * faults.CONCURRENCY


class Suspended(BaseException):
    pass


def suspended_when(condition):
    def check():
        if condition():
            raise Suspended

    return suspension.checked_by(check)


@pytest.mark.parametrize("kind", ["hang", "errors", "long wait", "batch"])
def test_suspend_ends_every_wait_for_an_endpoint(endpoint, monkeypatch, kind):
    monkeypatch.setattr(live, "DRAIN_SECONDS", 0.01)
    answers = {"hang": lambda: asyncio.sleep(600), "long wait": lambda: error(429, headers={"Retry-After": "600"})}
    endpoint.answer, endpoint.batch_status = lambda body: answers.get(kind, lambda: error(503))(), "in_progress"
    run = Metered(endpoint, batch=kind == "batch", retries=10**6, concurrency=2)
    with suspended_when(lambda: endpoint.calls or endpoint.batches), pytest.raises(Suspended):
        run.ask(20)
    assert (endpoint.calls <= 2, run.outcomes) == (True, [])


def test_suspend_ends_the_wait_for_another_runs_turn():
    workspace, is_held, is_over = Workspace.open(), threading.Event(), threading.Event()

    def hold():
        with journal.turn(workspace, "m", "m"):
            is_held.set()
            is_over.wait()

    threading.Thread(target=hold, daemon=True).start()
    is_held.wait()
    with suspended_when(lambda: True), pytest.raises(Suspended), journal.turn(workspace, "m", "m"):
        pass
    is_over.set()


def test_a_silent_endpoint_is_logged_before_any_time_out_and_each_kind_of_failure_once(endpoint, monkeypatch, caplog):
    monkeypatch.setattr(trouble, "SILENCE_SECONDS", 0.05)

    async def answer(body):
        while "answered none of 8 calls" not in caplog.text:
            await asyncio.sleep(0.01)
        return error(503, "Statement 1.")

    endpoint.answer = answer
    Metered(endpoint, retries=1).ask(8)
    assert [message.partition(". ")[2].split(".")[0] for message in caplog.messages if "HTTP 503" in message] == [
        "Trying again",
        "The call has failed",
    ]
    assert ("A call times out after 300 s." in caplog.text, "Statement" in caplog.text) == (True, False)
