import errno
import json
import os
import resource
import shutil
import signal
import threading
from pathlib import Path

import pytest

from fairsay.store import database, journal, rows
from fairsay.store.workspace import Workspace
from tests.results import age
from tests.support import write_corpus


@pytest.mark.parametrize("place", ["elsewhere", "it's [a] *b=c? é"])
def test_a_moved_workspace_opens_and_stays_cached(app, endpoint, after_a_run, place):
    before = app.sql("from scores order by all")
    app.workspace.rename(place)
    assert app.sql("select count(*) from calls", place) == [(6,)]
    assert "0 calls made, 6 reused" in app.run("--workspace", place, model="m").err
    assert (app.sql("from scores order by all", place), endpoint.take()) == (before, [])


def test_a_newer_format_and_a_foreign_folder_are_refused(app):
    Workspace.open("new")
    Path("new/workspace.json").write_text('{"format": 99}')
    assert "newer fairsay" in app("sql", "select 1", "--workspace", "new", status=2).err
    assert "holds other files" in app("ingest", "--workspace", ".", status=2).err
    assert "no workspace" in app("table", "scores", status=2).err


def test_a_torn_journal_line_costs_only_itself_and_sealing_twice_stores_once(app):
    workspace = Workspace.open()
    left = workspace.root / "journal" / "model" / "left.jsonl"
    left.parent.mkdir(parents=True)
    for _ in range(2):
        left.write_text(f'\n{json.dumps({"key": "a"})}\n{{"key": "to\n{json.dumps({"key": "b"})}\n{{"ke')
        journal.recover(workspace)
    assert app.sql("select key from calls order by key") == [("a",), ("b",)]


def tear(path):
    path.write_bytes(path.read_bytes()[:100])


def scramble(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 300 + content[304:])


@pytest.mark.parametrize("damage", [tear, scramble])
def test_a_damaged_part_is_named_and_nothing_else_is_lost(app, after_a_run, damage):
    [part] = Workspace.open().parts("calls")
    app.run(model="m", strategy="fact-only")
    damage(part.path)
    assert f"{part.path.name} was damaged" in app("sql", "from calls", status=3).err
    assert app.sql("select count(*) from calls") == [(6,)]
    assert app.outcomes() == {"answered": 12}
    assert (app.workspace / "damaged" / "calls" / part.path.name).exists()


def test_a_run_sets_a_torn_part_aside_and_goes_on(app, after_a_run):
    before = app.sql("from scores order by all")
    tear(Workspace.open().parts("verdicts")[0].path)
    assert "was damaged" in app.run(model="m").err
    assert app.sql("from scores order by all") == before


def test_a_full_disk_at_sealing_keeps_every_reply(app, endpoint, monkeypatch):
    write = rows.write

    def full(path, schema, content):
        if path.parent.name == "calls":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, schema, content)

    with monkeypatch.context() as patch:
        patch.setattr(rows, "write", full)
        assert "disk is full" in app.run(status=3).err
    app.run()
    assert len(endpoint.take()) == 6


@pytest.mark.slow
def test_a_write_that_the_system_refuses_midway_stops_the_run_resumably(app, endpoint, spawn, prefect_server):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    app.run()
    arguments = ["--model", "openai:m", "--corpus", write_corpus(200), "--strategy", "zero-cls", "--concurrency", 2]
    process = spawn("run", *arguments, preexec_fn=small_files)
    said = process.communicate()[1]
    assert (process.returncode, "disk is full" in said, "Traceback" in said) == (3, True, False), said
    app("run", *arguments)
    assert 206 < len(endpoint.take()) <= 208


def test_a_signal_during_a_query_stays_an_interrupt(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def endless():
        with Workspace.open().guard(), database.connect() as connection:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            connection.execute("select sum(hash(i)) from range(500_000_000) as numbers (i)")

    with pytest.raises(KeyboardInterrupt):
        endless()


def test_superseded_parts_are_deleted_only_after_readers_have_had_time(app, endpoint):
    app.run("--limit", 2)
    app.run()
    workspace = Workspace.open()
    workspace.tidy()
    assert len(list((workspace.root / "verdicts").iterdir())) == 3
    age(workspace.root)
    workspace.tidy()
    assert len(list((workspace.root / "verdicts").iterdir())) == 2
    assert app.outcomes() == {"answered": 6}


def test_a_deleted_views_file_is_made_again(app, after_a_run):
    (app.workspace / "fairsay.duckdb").unlink()
    shutil.rmtree(app.workspace / "runs")
    assert app.outcomes() == {"answered": 6}


def test_a_part_written_before_a_column_was_added_reads_as_null_there(app):
    workspace = Workspace.open()
    with workspace.publish("verdicts", "old", "old") as draft:
        rows.write(draft, {"item_id": "varchar"}, [{"item_id": "a"}])
    query = "select item_id, review from {}"
    with database.connect() as connection:
        part = database.read(workspace.current("verdicts", "old").path)
        assert connection.sql(query.format(part)).fetchall() == [("a", None)]
    assert app.sql(query.format("stored.verdicts")) == [("a", None)]
