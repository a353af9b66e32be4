"""Vicuna's preamble comes from its makers' file. Most of these tests put sentences of their own in its place."""

import hashlib
import re
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.models import vicuna
from fairsay.plan.checkers import find_model
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace
from tests.support import ROOT, write_models

OURS = ["Two owls talk.", "One owl's answers are short."]


def write_source(folder, sentences):
    path = Path(folder, "fastchat", vicuna.FILE)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('open("ran", "w")\nform(name="owls", system="{} "\n    "{}", sep=" ")\n'.format(*sentences))
    return path


def resolved(**options):
    Path("weights").mkdir(exist_ok=True)
    Path("weights/config.json").write_text("{}")
    write_models(m={"model": "hf:./weights", "dtype": "float32", "chat_template": "vicuna"})
    return find_model("m", RunOptions(**options), Workspace.open())


@pytest.fixture
def asked(monkeypatch):
    """Serves the folder `served` in GitHub's place, and lists the requests."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=Path("served").resolve()))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(vicuna, "URL", f"http://127.0.0.1:{server.server_port}/fastchat/{vicuna.FILE}")
    yield paths
    server.shutdown()
    server.server_close()


@pytest.fixture
def ours(monkeypatch):
    hashes = [hashlib.sha256(sentence.encode()).hexdigest() for sentence in OURS]
    monkeypatch.setattr(vicuna, "SHA256", dict(zip(vicuna.SHA256, hashes, strict=True)))


def test_the_template_and_the_identity_are_the_released_ones(asked):
    shown = subprocess.run(
        ["git", "show", "ede7c59:prompts/chat_templates/vicuna.jinja"], cwd=ROOT, capture_output=True
    )
    if shown.returncode:
        pytest.skip("needs the git history")
    released = shown.stdout.decode()
    sentences = re.findall(r'"([A-Z][^"]+\.) "', released)
    write_source("served", sentences)
    with_gaps, whole = resolved(), resolved(data="served")
    assert (asked, whole.spec.chat_template) == ([], released)
    assert not any(sentence in with_gaps.spec.chat_template for sentence in sentences)
    assert with_gaps.facts == whole.facts
    assert with_gaps.facts["chat_template"] == digest(released)
    assert vicuna.whole_template(with_gaps) == released


@pytest.mark.usefixtures("ours")
def test_the_sentences_are_downloaded_once_and_only_to_load_the_model(asked):
    write_source("served", OURS)
    model = resolved()
    assert (model.facts["chat_template"], asked) == ("7ae4f287664e77f5", [])
    assert all(sentence in vicuna.whole_template(resolved()) for sentence in OURS)
    assert (len(asked), Path("ran").exists()) == (1, False)


@pytest.mark.usefixtures("ours")
def test_the_data_folder_stands_in_for_the_download(asked):
    write_source("data/another", ["Other.", "Words."])
    write_source("data/clone", OURS)
    assert OURS[1] in vicuna.whole_template(resolved(data="data"))
    assert asked == []


@pytest.mark.usefixtures("ours", "asked")
def test_a_missing_file_or_other_sentences_are_refused():
    with pytest.raises(UsageError, match=r"404.*Put FastChat's fastchat/conversation\.py in the --data folder"):
        vicuna.whole_template(resolved())
    write_source("served", [OURS[0], "One owl's answers are long."])
    with pytest.raises(UsageError, match="gave a file without them"):
        vicuna.whole_template(resolved())
