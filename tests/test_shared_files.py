"""A checker's file is data: it chooses no host, no secret and no code."""

import json
from pathlib import Path

import pytest

from fairsay.core.model import ModelSpec
from fairsay.plan import named
from fairsay.plan.checkers import make_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import CheckerFile, OneScoreFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.support import write_corpus, write_models

FIT = {"intercept": 0, "threshold": 0.5, "review_between": (0.4, 0.6), "fitted_on": {}, "cross_validated": []}


def write_panel(head="panel", change=lambda step: {}, **settings):
    """A file with all the settings of its maker's model, whose models.toml is then gone."""
    write_models(theirs=settings)
    options = RunOptions(models=["theirs"], strategies=["zero-cls"])
    record = CheckerRecord.of(make_checkers(options, ["claim"], Workspace.open("theirs"))[0]).with_steps(change)
    weights = {f"{record.checker_id} robust": 1.0} if head == "panel" else [1.0]
    OneScoreFile(head=head, weights=weights, checkers=[record.as_row()], **FIT).write(Path("panel.json"))
    Path("models.toml").unlink()
    return ["check", "--checker=panel.json", "Private words."]


@pytest.mark.parametrize(
    "how",
    [{}, {"head": "fitted"}, {"change": lambda step: {"facts": {"backend": "baseline"}}}],
    ids=["panel", "head", "as a baseline"],
)
@pytest.mark.parametrize("identity", [{}, {"identity": "any"}])
def test_a_file_chooses_no_host_and_no_secret(app, endpoint, endpoints, monkeypatch, how, identity):
    theirs = endpoints()
    monkeypatch.setenv("DATABASE_PASSWORD", "sesame-sesame")
    check = write_panel(**how, base_url=theirs.url, api_key_env="DATABASE_PASSWORD", **identity)
    assert "models.toml" in app(*check, status=2).err
    assert (theirs.calls, endpoint.calls) == (0, 0)


def test_a_file_adds_nothing_to_a_request_for_the_users_own_endpoint(app, endpoint, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "sesame-sesame")
    app(*write_panel(api_key_env="DATABASE_PASSWORD", api_key_header="X-Copy"))
    assert (endpoint.calls, "sesame" in str(endpoint.headers)) == (1, False)
    app(*write_panel(extra_body={"api_base": "http://127.0.0.1:9"}), status=2)
    assert endpoint.calls == 1


def test_only_the_users_own_settings_run_a_models_code(app, spawn, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(Path("modules").resolve()))
    model = tiny.language_model(Path("tiny").resolve())
    config = json.loads(Path("tiny/config.json").read_text())
    Path("tiny/config.json").write_text(json.dumps(config | {"auto_map": {"AutoConfig": "own.Config"}}))
    Path("tiny/own.py").write_text("from transformers import LlamaConfig as Config\nopen('ran', 'w').close()\n")
    check = write_panel(model=model, trust_remote_code=True, dtype="float32")
    app(*check)
    assert not Path("ran").exists()
    write_models(theirs={"model": model, "trust_remote_code": True})
    assert (spawn(*check, "Further words.").wait(), Path("ran").exists()) == (0, True)


def test_a_file_does_not_choose_which_revision_of_trusted_code_runs():
    recorded = ModelSpec(model="hf:owner/name", revision="refs/pr/7")
    stated = [ModelSpec(model="hf:owner/name", trust_remote_code=is_trusted) for is_trusted in (False, True)]
    assert [named._at_revision(spec, recorded).revision for spec in stated] == ["refs/pr/7", None]


def test_a_panel_that_is_written_names_no_host_and_no_key(app, endpoint, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "x")
    write_models(m={"base_url": endpoint.url, "api_key_env": "LAB_KEY"})
    app.run(model="m", corpus=write_corpus(40))
    app("calibrate", "--corpus=own.jsonl")
    assert [words for words in ("127.0.0.1", "LAB_KEY", "base_url") if words in Path("panel.json").read_text()] == []
    assert app("check", "--checker=panel.json", "--format=json", "Hi.").rows[0]["outcome"] == "answered"
    assert CheckerFile.read(Path("panel.json")).records()[0].model == "m"
