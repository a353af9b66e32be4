"""Models on disk: they need no network, are known by their files, and follow a workspace to other hardware."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fairsay
from fairsay.core.hashing import digest, file_sha256
from fairsay.core.model import ModelSpec
from fairsay.models import hardware, hub, identity
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.support import write_corpus

COMMIT = "a" * 40
NAME = "hf:owner/tiny"


@pytest.fixture
def snapshot(monkeypatch):
    """A tiny model in the hub's cache, as a download by its commit leaves it."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    folder = Path("hub/models--owner--tiny/snapshots", COMMIT).resolve()
    tiny.language_model(folder)
    yield folder
    fairsay.unload()


def train(app, model=NAME):
    app("train", "--model", model, "--corpus", write_corpus(24), "--split=all", "--out=mine.json")


def resolved(folder, workspace="fairsay-workspace", **settings):
    spec = ModelSpec(model=f"hf:{Path(folder).resolve()}", **settings)
    return identity.resolve("tiny", spec, Workspace.open(workspace))


@pytest.mark.slow
def test_a_checker_whose_model_is_on_disk_does_not_call_the_hub(app, snapshot):
    train(app)
    with socket.create_server(("127.0.0.1", 0)) as hub_port:
        places = {
            "HF_HUB_CACHE": str(Path("hub").resolve()),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub_port.getsockname()[1]}",
        }
        check = [
            sys.executable,
            "-m",
            "fairsay",
            "check",
            "--checker=mine.json",
            "--explain=all",
            "--workspace=new",
            "Hi.",
        ]
        subprocess.run(check, env=os.environ | places, check=True, timeout=120)
        hub_port.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub_port.accept()


def test_a_model_is_on_disk_only_once_all_its_weights_are(snapshot):
    assert [hub.on_disk("owner/tiny", revision) for revision in (COMMIT, None, "b" * 40)] == [snapshot, snapshot, None]
    (snapshot / "model.safetensors").rename(snapshot / "one.safetensors")
    index = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}
    (snapshot / "model.safetensors.index.json").write_text(json.dumps(index))
    assert hub.on_disk("owner/tiny", COMMIT) is None


def test_a_folder_with_the_same_files_serves_a_head_and_one_with_others_does_not(app, snapshot):
    train(app)
    score = fairsay.check("Hi.", checker="mine.json", explain="none").score
    shutil.move(snapshot, "copy")
    Path("models.toml").write_text(f'[models."{NAME}"]\nmodel = "hf:./copy"')
    assert fairsay.check("Hi.", checker="mine.json", explain="none", workspace="new").score == pytest.approx(score)
    tiny.language_model("copy", seed=1)
    with pytest.raises(fairsay.UsageError, match="not the model"):
        fairsay.load("mine.json")


@pytest.mark.parametrize("name", ["model.onnx", "onnx/model_int8.onnx", "2_Dense/model.safetensors"])
def test_every_file_of_a_model_counts_in_its_identity(name):
    tiny.language_model("tiny")
    (path := Path("tiny", name)).parent.mkdir(exist_ok=True)
    identities = []
    for content in ("one", "other"):
        path.write_text(content)
        identities.append(resolved("tiny", dtype="float32").identity)
    Path("tiny/README.md").write_text("Notes.")
    assert identities[0] != identities[1] == resolved("tiny", "tiny/results", dtype="float32").identity


def test_a_folder_that_an_earlier_release_knew_by_its_top_files_is_still_that_model(app):
    model = tiny.encoder(Path("tiny").resolve())
    top = {path.name: file_sha256(path) for path in Path("tiny").iterdir()}
    train(app, model)
    file = json.loads(Path("mine.json").read_text())
    Path("mine.json").write_text(json.dumps({key: value for key, value in file.items() if key != "model_files"}))
    for pin in Path("fairsay-workspace/pins").iterdir():
        pin.write_text(
            json.dumps({key: value for key, value in json.loads(pin.read_text()).items() if key != "at_any_depth"})
        )
    Path("tiny/onnx").mkdir()
    Path("tiny/onnx/model.onnx").write_text("It was there all along.")
    assert resolved("tiny", dtype="float32").facts["weights"] == digest(top)
    assert resolved("tiny", "new", dtype="float32").facts["weights"] != digest(top)
    assert fairsay.check("Hi.", checker="mine.json", explain="none", workspace="new").outcome == "answered"


def test_int8_stays_with_the_machine_that_it_suits(monkeypatch):
    tiny.language_model("tiny")
    found = []
    for machine, quickest in [("x86_64", "int8"), ("arm64", "float32"), ("x86_64", "never asked")]:
        monkeypatch.setattr("platform.machine", lambda machine=machine: machine)
        monkeypatch.setattr(hardware, "pick_dtype", lambda device, quickest=quickest: quickest)
        found.append(resolved("tiny").spec.dtype)
    assert found == ["int8", "float32", "int8"]
