"""Checksums, merging and tidying, at the level of the store."""

import os
import random
import shutil
import sys
import tempfile
import threading
import uuid
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

import fairsay
from fairsay.core.errors import StoppedError, UsageError
from fairsay.plan.options import RunOptions
from fairsay.store import database, journal, parts, rows, upkeep
from fairsay.store.erase import erase_corpus
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import PRIVATE, Workspace
from fairsay.tasks.run.state import Run
from fairsay.tasks.score import views
from fairsay.tasks.score.stage import score
from tests.results import age, write_results


def put(workspace, dataset, content, group="group"):
    with workspace.publish(dataset, group, "test") as draft:
        rows.write(draft, SCHEMAS[dataset], content)
    return workspace.parts(dataset, group)[-1].path


def flip(path, bit):
    content = bytearray(path.read_bytes())
    content[bit // 8] ^= 1 << bit % 8
    path.write_bytes(content)


def call(workspace, key):
    with journal.turn(workspace, "model", "m") as log:
        log.append({"key": key})


def figures(workspace, query="select accuracy from scores"):
    with fairsay.connect(workspace.root) as connection:
        return connection.sql(query).fetchall()


@pytest.mark.parametrize("dataset", SCHEMAS)
def test_each_of_100_bit_flips_is_found_by_readers_and_by_stages(dataset):
    workspace, chance = Workspace.open(), random.Random(dataset)
    texts = [name for name, type_ in SCHEMAS[dataset].items() if type_ == "varchar"]
    path = put(workspace, dataset, [dict.fromkeys(texts, f"value {n}") for n in range(20)])
    content = path.read_bytes()
    for attempt in range(100):
        for part in parts.listed(path.parent):
            part.path.unlink()
        path.write_bytes(content)
        assert workspace.set_aside_damaged() == []
        flip(path, chance.randrange(8 * len(content)))
        with pytest.raises(StoppedError, match=f"{path.name} was damaged"):
            fairsay.connect() if attempt % 2 and dataset != "verdicts" else database.read(path)
        assert workspace.parts(dataset) == []


def test_no_bit_flip_in_a_journal_changes_a_reply():
    workspace, chance = Workspace.open(), random.Random(0)
    written = [{"key": key, "reply": "No.", "cost": 0.25} for key in "abc"]
    log = journal.Journal(workspace, "model")
    for row in written:
        log.append(row)
    [path] = workspace.root.glob("journal/model/*")
    content = path.read_bytes()
    for _ in range(100):
        path.write_bytes(content)
        flip(path, chance.randrange(8, 8 * len(content)))
        kept = list(journal._whole_lines(path))
        assert 1 <= len(kept) < 3
        assert all(row in written for row in kept)
    log.seal()


def test_a_damaged_corpus_brings_no_older_labels_back_and_is_told_of_until_it_is_read_again(caplog):
    workspace = Workspace.open()
    for golds in ([False, False], [True, True]):
        write_results(workspace, golds, {"a": [True, True]})
    newest = workspace.current("items", "test").path
    newest.write_bytes(newest.read_bytes()[:100])
    with pytest.raises(StoppedError, match="corpus is missing"):
        figures(workspace)
    assert (figures(workspace), "corpus is missing" in caplog.text) == ([], True)
    caplog.clear()
    write_results(workspace, [True, True], {"a": [True, True]})
    assert (figures(workspace), caplog.text) == ([(1,)], "")


def test_a_reader_rebuilds_damaged_verdicts(caplog):
    workspace = Workspace.open()
    write_results(workspace, [True, False], {"a": [True, True]})
    score(workspace)
    flip(workspace.current("verdicts", "test").path, 999)
    assert (figures(workspace), "was damaged" in caplog.text) == ([(0.5,)], True)


def test_a_damaged_seed_is_written_again():
    workspace = Workspace.open()
    write_results(workspace, [True], {"a": [True]})
    (workspace.root / "items" / parts.SEED).write_bytes(b"torn")
    assert figures(workspace) == [(1,)]


def test_a_reader_sees_each_row_once_while_parts_are_added_merged_and_replaced(monkeypatch):
    monkeypatch.setattr(upkeep, "MERGE_PARTS", 3)
    workspace, stored, seen = Workspace.open(), [], []
    put(workspace, "verdicts", [{}])

    def write():
        for number in range(40):
            call(workspace, str(number))
            stored.append(number)
            put(workspace, "verdicts", [{}])
            upkeep.delete_expired(workspace.root, 0)

    query = "select count(key), count(distinct key), (select count(*) from stored.verdicts) from calls"
    with views.connect(workspace) as connection:
        writer = threading.Thread(target=write)
        writer.start()
        while writer.is_alive():
            at_least = len(stored)
            [(calls, distinct, verdicts)] = connection.execute(query).fetchall()
            seen.append(calls == distinct >= at_least and verdicts == 1)
    assert (len(seen) > 5, all(seen)) == (True, True)
    upkeep.delete_expired(workspace.root, 0)
    assert len(parts.listed(workspace.root / "calls")) <= 3
    assert figures(workspace, query) == [(40, 40, 1)]


def test_no_part_is_deleted_while_another_process_has_the_views_open():
    workspace = Workspace.open()
    old, _ = (put(workspace, "verdicts", [{}]) for _ in range(2))
    views.connect(workspace).close()
    age(workspace.root)
    script = "import duckdb, sys; held = duckdb.connect(sys.argv[1], True); print(flush=True); sys.stdin.read()"
    with Popen([sys.executable, "-c", script, workspace.root / views.FILE], stdin=PIPE, stdout=PIPE) as reader:
        reader.stdout.readline()
        workspace.tidy()
        assert old.exists()
    workspace.tidy()
    assert not old.exists()


def test_checks_leave_no_files_that_pile_up(monkeypatch):
    monkeypatch.setattr(upkeep, "MERGE_PARTS", 3)
    private = Workspace.open(Workspace.open().root / PRIVATE)
    (private.root / "scratch" / "of a killed check").mkdir(parents=True)
    for number in range(12):
        with Run.started(private, str(uuid.uuid4()), RunOptions()) as run, run.recorded([]):
            call(private, str(number))
    left = [path for path in private.root.rglob("*") if path.is_file() and path.name != parts.SEED]
    assert len(left) <= 2 * upkeep.MERGE_PARTS + 8
    assert not list(private.root.glob("scratch/*"))
    assert figures(private, "select count(*), (select count(*) from runs) from calls") == [(12, 12)]


def test_a_check_deletes_nothing_that_another_may_be_reading():
    private = Workspace.open(Workspace.open().root / PRIVATE)
    with Run.started(private, "reading", RunOptions()):
        for number in range(upkeep.MERGE_PARTS + 1):
            call(private, str(number))
        with Run.started(private, "tidying", RunOptions()):
            assert len(parts.listed(private.root / "calls")) == upkeep.MERGE_PARTS + 2


def test_each_version_of_a_corpus_is_kept_once():
    workspace = Workspace.open()
    paths = [put(workspace, "items", [{"version": version}]) for version in "aabb"]
    age(workspace.root)
    workspace.tidy()
    assert [path.exists() for path in paths] == [False, True, False, True]


@pytest.fixture
def read_only():
    """A workspace that this process cannot write. Root could, so it takes another user's id."""
    folder = Path(tempfile.mkdtemp())
    workspace = Workspace.open(folder)
    write_results(workspace, [True], {"a": [True]})
    figures(workspace)
    (folder / views.FILE).unlink()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)
    yield workspace
    os.seteuid(user)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    shutil.rmtree(folder)


def test_a_read_only_workspace_can_be_read_and_refuses_the_rest_with_a_message(read_only):
    assert figures(read_only) == [(1,)]
    with pytest.raises(UsageError, match="read-only"):
        Workspace.open(read_only.root)
    with pytest.raises(UsageError, match="read-only"):
        Workspace.open(read_only.root / PRIVATE)
    with pytest.raises(UsageError, match="read-only"):
        erase_corpus(read_only, "own")
    with pytest.raises(UsageError, match="read-only"), Workspace.open(read_only.root, create=False).throwaway():
        pass


@pytest.mark.skipif(os.sep == "\\", reason="there it is the separator")
def test_a_path_with_a_backslash_is_refused_before_anything_is_made():
    with pytest.raises(UsageError, match="backslash"):
        Workspace.open("a\\b")
    assert os.listdir() == []
