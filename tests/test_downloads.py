"""Downloading corpora and exemplars."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairsay.plan import authors
from fairsay.plan.catalogue import Download, catalogue
from tests.test_ingest import BOTH, CLIMATE, climate, parquet


@pytest.fixture
def site():
    """Serves its dict of paths, with the headers that the hub's client asks for."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            content = pages.get(self.path.split("?")[0].rstrip("/"))
            self.send_response(404 if content is None else 200)
            content = json.dumps(content).encode() if isinstance(content, dict | list) else content or b""
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Type", "text/html" if content.startswith(b"<html") else "application/json")
            self.send_header("ETag", hashlib.md5(content).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


def point(monkeypatch, *downloads):
    monkeypatch.setitem(catalogue(), "climate", catalogue()["climate"].model_copy(update={"downloads": downloads}))


def test_a_download_falls_back_to_the_next_source_and_is_kept(app, site, monkeypatch):
    url, pages = site
    pages |= {"/page.jsonl": b"<html>Sign in</html>", "/climate.jsonl": CLIMATE}
    good = Download(url=f"{url}/climate.jsonl", sha256=hashlib.sha256(CLIMATE).hexdigest())
    point(monkeypatch, Download(url=f"{url}/gone.jsonl"), Download(url=f"{url}/page.jsonl"), good)
    app("ingest", "--corpus", "climate")
    pages.clear()
    assert "Downloading" not in app("ingest", "--corpus", "climate").err
    assert app.sql("select text, gold from items order by gold") == BOTH


def test_a_download_with_the_wrong_checksum_is_not_kept(app, site, monkeypatch):
    url, pages = site
    pages["/climate.jsonl"] = CLIMATE
    point(monkeypatch, Download(url=f"{url}/climate.jsonl", sha256="0" * 64))
    assert "wrong checksum" in app("ingest", "--corpus", "climate", status=2).err
    assert not list((app.workspace / "downloads").iterdir())


def test_the_authors_exemplars_download(app, endpoint, site, shared, monkeypatch):
    url, pages = site
    pages |= {f"/{name}": (shared / "papers" / "unilc-authors" / name).read_bytes() for name in authors.SHA256}
    monkeypatch.setattr(authors, "ORIGIN", url)
    app.run("--prompts", "authors-exemplars", strategy="few-fp+few-cls")
    assert pages["/ent_cot.txt"].decode() in endpoint.take()[0]["messages"][1]["content"]


def hub_pages(repository, file, content):
    files = {file: content}
    commit, listing = "a" * 40, [{"type": "file", "path": file, "size": len(content), "oid": "b" * 40}]
    info = {"id": repository, "sha": commit, "siblings": [{"rfilename": file}]}
    pages = {f"/api/datasets/{repository}": info}
    for revision in ("main", commit):
        pages |= {f"/api/datasets/{repository}/revision/{revision}": info}
        pages |= {f"/api/datasets/{repository}/{route}/{revision}": listing for route in ("tree", "paths-info")}
        pages |= {f"/datasets/{repository}/resolve/{revision}/{name}": own for name, own in files.items()}
    return pages


@pytest.mark.slow
def test_a_hub_corpus_loads_through_datasets(app, site, tmp_path):
    url, pages = site
    pages |= hub_pages("tdiggelm/climate_fever", "test.parquet", parquet(*climate(0, 1, 3)))
    only_the_hub = (
        "from fairsay.plan.catalogue import catalogue; del catalogue()['climate'].downloads[1:]; "
        "import datasets.utils._dataset_viewer as viewer; viewer.config.USE_PARQUET_EXPORT = False; "
        "import fairsay.__main__"
    )
    environment = os.environ | {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hub")}
    corpora = ["--corpus", "climate", "--corpus", "hub:tdiggelm/climate_fever:test", "--unacceptable", "1"]
    command = [sys.executable, "-c", only_the_hub, "ingest", *corpora]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert app.sql("select text, gold from items where corpus = 'climate' order by gold") == BOTH
    assert app.sql("select text, gold from items where corpus like 'hub:%' and text <> 'Odd.' order by gold") == BOTH


def test_a_download_from_github_is_pinned_by_its_commit_or_its_checksum():
    corpora = [each for corpus in catalogue().values() for each in (corpus, corpus.training_data())]
    urls = {each.url for corpus in corpora for each in corpus.downloads if "github.com" in each.url and not each.sha256}
    assert [url for url in urls if not re.search("/[0-9a-f]{40}[/.]", url)] == [catalogue()["mgfn"].downloads[0].url]
