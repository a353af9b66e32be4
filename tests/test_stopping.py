"""Whole commands, stopped from outside."""

import asyncio
import signal
import sqlite3

import psutil
import pytest

from tests import faults
from tests.endpoint import plausible
from tests.support import until, write_corpus

pytestmark = pytest.mark.slow

RUN = ["run", "--model", "openai:m", "--strategy", "zero-cls", "--corpus", "own.jsonl", "--concurrency", 4]


def hang_after(endpoint, replies):
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= replies else asyncio.sleep(600)
    write_corpus(100)


def test_kill_9_loses_only_calls_in_flight(app, endpoint, spawn):
    hang_after(endpoint, 60)
    process = spawn(*RUN, alone=True)
    until(lambda: endpoint.calls == 64)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert children
    until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert app.sql("select status, calls_made, (select count(*) from calls) from runs") == [("stopped", 60, 60)]

    endpoint.take()
    endpoint.answer = plausible
    resumed = app(*RUN).out
    assert len(endpoint.take()) == 40
    assert resumed == app(*RUN, "--workspace", "unbroken").out
    query = "from verdicts order by item_id, parser"
    assert app.sql(query) == app.sql(query, "unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_every_reply_leaves_no_process_and_says_how_to_resume(app, endpoint, spawn, number):
    hang_after(endpoint, 60)
    process = spawn(*RUN, alone=True)
    until(lambda: endpoint.calls == 64)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "same command resumes" in said, "Traceback" in said) == (128 + number, True, False), (
        said
    )
    assert not [child for child in children if child.is_running()]
    assert app.sql("select count(*) from calls") == [(60,)]
    assert app.sql("select status, calls_made from runs") == [("stopped", 60)]


def test_with_no_server_each_stage_is_a_recorded_task_and_then_shows_as_cached(app, endpoint, spawn):
    for _ in range(2):
        process = spawn("run", "--model", "openai:m", "--strategy", "few-fp+zero-cls", alone=True)
        said = process.communicate()[1]
        assert (process.returncode, "Traceback" in said) == (0, False), said
    database = sqlite3.connect(app.workspace / "prefect" / "prefect.db")
    names = ["ingest sample", *(f"stage {n}: openai:m on sample" for n in (1, 2)), "parse openai:m", "score openai:m"]
    assert database.execute(
        "select name, state_name from task_run where name <> 'publish' order by start_time"
    ).fetchall() == [(name, state) for state in ("Completed", "Cached") for name in names]
    database.close()


def test_faults_kills_and_a_second_process_change_no_table(prefect_server):
    result = faults.fault_run(calls=800, kills=2)
    assert (result.calls, result.same_tables) == (800, True)
    assert result.faults > 40
    assert result.repeated <= result.kills * faults.CONCURRENCY
