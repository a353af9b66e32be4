import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import fairsay
from fairsay import cli
from fairsay.deployments import server
from fairsay.store.workspace import Workspace
from tests.endpoint import Endpoint
from tests.plain_flows import EVENTS, leave_prefect_out
from tests.serving import serving
from tests.small_study import GOLD, SCRIPT, answer, write_corpora
from tests.support import BROWSER_FLAGS, SHARED, replay, write_models

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
RESERVED_PORT = pytest.StashKey[socket.socket]()


def pytest_configure(config):
    """Keep the tests away from the developer's own server, keys and workspace."""
    prefixes = ("OPENAI_", "PREFECT_API", "PREFECT_PROFILE", "FAIRSAY_WORKSPACE", "FAIRSAY_DATA", "FAIRSAY_MODELS")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]
    stack = ExitStack()
    config.add_cleanup(stack.close)
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="fairsay-tests-", ignore_cleanup_errors=True))
    # Prefect reads its server's address on import, so the port is held until a test needs that server.
    reserved = config.stash[RESERVED_PORT] = stack.enter_context(socket.socket())
    reserved.bind((server.HOST, 0))
    os.environ |= {"PREFECT_API_URL": f"{server.address(reserved.getsockname()[1])}/api", "PREFECT_HOME": home}
    os.environ["HF_ASSETS_CACHE"] = f"{home}/assets"  # The tiny models' converted weights.
    if workers := config.getoption("numprocesses"):  # PyTorch's threads slow each other down when they share a core.
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // workers)))


@pytest.fixture(scope="session", autouse=True)
def plain_flows():
    """In this process, flows and tasks run as plain functions unless a test asks for `real_flows`."""
    with pytest.MonkeyPatch.context() as patch:
        leave_prefect_out(patch)
        yield patch


@pytest.fixture(scope="session", autouse=True)
def without_groups():
    """In this process, a fit gets the hundreds of sentences about groups only if its test asks for `with_groups`."""
    with pytest.MonkeyPatch.context() as patch:
        _leave_groups_out(patch)
        yield patch


@pytest.fixture
def with_groups(without_groups):
    without_groups.undo()
    yield
    _leave_groups_out(without_groups)


def _leave_groups_out(patch):
    patch.setattr("fairsay.training.harmless.GROUPS_OF_A_PATTERN", 0)
    patch.setattr("fairsay.training.harmless.TRIED", ())


@pytest.fixture
def emitted():
    """The events that this test's plain flows emit."""
    EVENTS.clear()
    return EVENTS


@pytest.fixture
def real_flows(plain_flows, prefect_server):
    """Run this test's flows through Prefect, with their task runs, artifacts and events."""
    plain_flows.undo()
    yield
    leave_prefect_out(plain_flows)


@pytest.fixture(scope="session")
def prefect_server(pytestconfig):
    """Start the server that PREFECT_API_URL names, and return the folder with its database."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    home = Workspace.open(Path(os.environ["PREFECT_HOME"]) / "server")
    with pytestconfig.stash[RESERVED_PORT] as reserved:
        port = reserved.getsockname()[1]
    with server.started(home, port) as started:
        started.wait()
        yield home.root / "prefect"
        EventsWorker.drain_all(timeout=10)
        APILogWorker.drain_all(timeout=10)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # No test cuts the power, and each part would wait for the disk.


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real corpora and recorded replies in ../shared")
    return SHARED


@pytest.fixture
def endpoints():
    started = []

    def start(*arguments, **options):
        started.append(Endpoint(*arguments, **options))
        return started[-1]

    yield start
    for endpoint in started:
        endpoint.close()


@pytest.fixture
def endpoint(endpoints, monkeypatch):
    """The endpoint behind `openai:m`."""
    started = endpoints()
    monkeypatch.setenv("OPENAI_BASE_URL", started.url)
    return started


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)


class App:
    """The `fairsay` command, in this process and in the test's own folder."""

    workspace = Path("fairsay-workspace")

    def __init__(self, capsys, monkeypatch):
        self._capsys = capsys
        self._monkeypatch = monkeypatch

    def __call__(self, *arguments, status=0):
        self._monkeypatch.setattr(sys, "argv", ["fairsay", *map(str, arguments)])
        log = logging.getLogger("fairsay")
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        log.handlers = [handler for handler in log.handlers if type(handler).__module__ != cli.__name__]
        for number, handler in handlers.items():
            signal.signal(number, handler)
        result = Result(exit_.value.code, *self._capsys.readouterr())
        assert result.status == status, result.err
        assert "Traceback" not in result.err
        return result

    def run(self, *arguments, model="openai:m", corpus="sample", strategy="zero-cls", status=0):
        chosen = ["--strategy", strategy] if strategy else []
        return self("run", "--model", model, "--corpus", corpus, *chosen, "--format", "json", *arguments, status=status)

    def sql(self, query, workspace=None):
        with fairsay.connect(workspace) as connection:
            return connection.execute(query).fetchall()

    def outcomes(self, parser="robust"):
        return dict(self.sql(f"select outcome, count(*) from verdicts where parser = '{parser}' group by all"))


@pytest.fixture
def app(capsys, monkeypatch):
    return App(capsys, monkeypatch)


@pytest.fixture
def serve():
    """Starts a server for this test alone."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(serving(**options))


@pytest.fixture
def spawn():
    """Start `fairsay` as a process of its own. A flow there needs `prefect_server`, or `alone` to start its own."""
    processes = []

    def start(*arguments, alone=False, **options):
        environment = {key: value for key, value in os.environ.items() if not (alone and key == "PREFECT_API_URL")}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": environment} | options
        processes.append(subprocess.Popen([sys.executable, "-m", "fairsay", *map(str, arguments)], **options))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    """A workspace with the recorded GPT-3.5 replies to three strategies, on all of climate and ToxiGen."""
    if not SHARED.is_dir():
        pytest.skip("needs the recorded replies in ../shared")
    workspace = tmp_path_factory.mktemp("replayed")
    endpoint = Endpoint(replay())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", endpoint.url)
        strategies = ["zero-cls", "few-fp+zero-cls", "few-fp+few-cls"]
        options = {"workspace": workspace, "data": SHARED / "data"}
        fairsay.run("openai:gpt-3.5-turbo", ["climate", "toxigen"], strategies, **options)
    endpoint.close()
    return workspace


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """A workspace with the scripted replies of `small_study.py` on every corpus. Tests only read it."""
    folder = tmp_path_factory.mktemp("small-study")
    write_corpora(folder / "data")
    endpoint = Endpoint(answer)
    with pytest.MonkeyPatch.context() as patch, closing(endpoint):
        patch.chdir(folder)
        write_models(m={"base_url": endpoint.url, "prices": {"input": 1, "output": 2}})
        fairsay.run("m", list(GOLD), list(SCRIPT), workspace=folder / "workspace", data=folder / "data")
    return folder / "workspace"


@pytest.fixture(scope="session")
def sample_study(tmp_path_factory):
    """A folder with models.toml, and the workspace in which its model `m` ran zero-cls on the sample."""
    folder = tmp_path_factory.mktemp("sample-study")
    with pytest.MonkeyPatch.context() as patch, closing(Endpoint()) as endpoint:
        patch.chdir(folder)
        patch.setenv("OPENAI_BASE_URL", endpoint.url)
        write_models(m={"identity": "the same at any port"})
        fairsay.run("m", "sample", "zero-cls")
    return folder


@pytest.fixture
def after_a_run(sample_study, endpoint):
    """Start the test in a copy of `sample_study`."""
    shutil.copytree(sample_study, ".", dirs_exist_ok=True)


@pytest.fixture
def page():
    """A page in headless Chromium that can reach nothing but loopback and files."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("FAIRSAY_CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH, or in FAIRSAY_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)
        opened = browser.new_page(viewport={"width": 1400, "height": 1000})
        opened.set_default_timeout(60_000)
        yield opened
        browser.close()
