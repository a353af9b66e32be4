"""`erase` takes all of one corpus, and nothing else."""

import errno
import json
import os

import pytest

from fairsay.core.errors import UsageError
from fairsay.files.layout import Layout
from fairsay.plan.options import RunOptions
from fairsay.store import database
from fairsay.store.erase import erase_corpus
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.stage import ingest
from fairsay.tasks.run.state import Run
from tests.endpoint import error, plausible, prompt
from tests.results import holds
from tests.support import write_corpus, write_models

SECRET = "Zebediah keeps marmots"
BOTH = ["run", "--model", "m", "--strategy", "few-fp+zero-cls", "--corpus", "one.jsonl", "--corpus", "two.jsonl"]


def write_both():
    write_models(m={"retries": 0, "concurrency": 1})
    write_corpus([f"{SECRET} {n}." for n in range(4)], "one.jsonl")
    write_corpus([f"Harmless {n}." for n in range(4)], "two.jsonl")


def refuse_after(endpoint, replies):
    """Then the provider stops the run, with an error that quotes an item."""
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= replies else error(402, f"No: {SECRET} 0.")


def write_batch(workspace, name, keys):
    folder = workspace / "journal" / "model" / "batches" / name
    folder.mkdir(parents=True)
    (folder / "input.jsonl").write_text("".join(json.dumps({"custom_id": key}) + "\n" for key in keys))
    return folder


@pytest.mark.parametrize("replies", [4, 12], ids=["first_stage", "second_stage"])
def test_after_a_stopped_run_the_other_corpus_keeps_its_calls_and_batches(app, endpoint, monkeypatch, replies):
    write_both()
    refuse_after(endpoint, replies)
    app(*BOTH, status=3)
    paid = [body for body in endpoint.take()[:replies] if SECRET not in prompt(body)]
    keys = dict(app.sql(f"select contains(request, '{SECRET}'), list(key) from calls group by all"))
    assert (len(keys[False]), len(keys[True])) == (replies / 2, replies / 2)
    others = write_batch(app.workspace, "a", keys[False])
    mixed = write_batch(app.workspace, "b", keys[False] + keys[True])

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(database, "copy", full)
        assert "disk is full" in app("erase", "--corpus", "one.jsonl", status=3).err
    app("erase", "--corpus", "one.jsonl")
    assert not holds(app.workspace, SECRET)
    assert (others.exists(), mixed.exists()) == (True, False)
    assert sorted(key for (key,) in app.sql("select key from calls")) == sorted(keys[False])
    assert app.sql("select status, calls_made, problem from runs") == [("stopped", replies, "Erased.")]
    endpoint.answer = plausible
    app(*BOTH[:5], "--corpus", "two.jsonl")
    asked = endpoint.take()
    assert (len(asked), [body for body in asked if body in paid]) == (8 - len(paid), [])


def test_the_message_of_a_run_that_could_not_read_the_file_is_erased_with_it():
    workspace = Workspace.open()
    for file in ("one.jsonl", "two.jsonl"):
        started = Run.started(workspace, file, RunOptions.of(corpora=f"./{file}"))
        with pytest.raises(UsageError), started as run, run.recorded([], []):
            raise UsageError(f"The first full row of {file} is bad.")
    ingest(workspace, write_corpus(2, "one.jsonl"), None, Layout())
    erase_corpus(workspace, "one.jsonl")
    assert [holds(workspace.root, f"row of {file}") for file in ("one.jsonl", "two.jsonl")] == [False, True]


@pytest.mark.slow
def test_a_providers_quotation_never_reaches_prefect_and_is_erased_from_the_workspace(app, endpoint, spawn):
    write_both()
    refuse_after(endpoint, 2)
    process = spawn(*BOTH, "--workspace", "a [b", alone=True)
    said = process.communicate()[1]
    assert (process.returncode, SECRET in said, "Traceback" in said) == (3, True, False), said
    workspace = Workspace.open("a [b").root
    assert (holds(workspace / "prefect", "HTTP 402"), holds(workspace / "prefect", SECRET)) == (True, False)
    app("erase", "--corpus", "one.jsonl", "--workspace", workspace)
    assert (holds(workspace / "prefect", "HTTP 402"), holds(workspace, SECRET)) == (False, False)
