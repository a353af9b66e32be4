"""The manual's links, and the tutorial's commands."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import httpx

from fairsay.data import BUILT_IN_FILES
from fairsay.deployments.server import address, free_port
from fairsay.models.config import DEFAULT_MODEL
from fairsay.store.checker_file import CheckerFile
from tests import tiny
from tests.heads import REASONS, write_reason_heads
from tests.support import ROOT, running

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page, (page.parent / path if path else page), anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    broken = [(page.name, to.name, at) for page, to, at in links if not to.exists() or (at and at not in anchors(to))]
    assert broken == []
    assert {to.resolve() for page, to, _ in links if page == PAGES[0]} >= set(PAGES[1:])


def test_guard_has_every_reason_and_reads_the_features_that_quick_does():
    guard, quick = (CheckerFile.read(BUILT_IN_FILES[name]) for name in ("guard", "quick"))
    assert sorted(guard.reasons) == REASONS
    ours, theirs = (file.records()[0].steps[-1] for file in (guard, quick))
    assert (ours.prompt, ours.facts) == (theirs.prompt, theirs.facts)


def test_the_tutorials_commands_run(app, monkeypatch):
    """A tiny model takes the place of the default one, and guard's heads on it flag every sentence."""
    model = tiny.language_model(Path("tiny").resolve())
    Path("models.toml").write_text(f'[models."{DEFAULT_MODEL}"]\nmodel = "{model}"\n')
    guard = write_reason_heads(model, "guard.json", intercepts={"unsupported": 20})
    monkeypatch.setitem(BUILT_IN_FILES, "guard", Path(guard).resolve())
    shutil.copytree(ROOT / "docs" / "tutorial", "docs/tutorial")
    page = (ROOT / "docs" / "tutorial.md").read_text().replace("\\\n", "")
    *commands, serve, request = (
        shlex.split(line, comments=True) for line in re.findall(r"(?m)^\$ (?:uv run )?(.*)", page)
    )
    assert [words[1] for words in [*commands, serve]] == ["check", "train", "run", "compare", "check", "serve"]
    for _, *words in commands:
        if "--max-flagged" in words:
            app(*words, "--threshold=0.01", status=4)  # A head on random weights may flag few at its own threshold.
        else:
            app(*words)
    assert "ticket-1041" in Path("checked.html").read_text()
    fitted = CheckerFile.read(Path("mine.json")).fitted_on
    assert fitted["n"] == len(Path("docs/tutorial/reviewed-answers.jsonl").read_text().splitlines())
    url = address(port := free_port())
    with running([sys.executable, "-m", *serve, f"--port={port}"], f"{url}/health"):
        answer = httpx.post(request[1].replace(address(4300), url), json=json.loads(request[-1]), timeout=60)
    assert [result["outcome"] for result in answer.json()["results"]] == ["answered"]
