import ast
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import httpx
import pytest

from fairsay.deployments.server import address, free_port
from tests.support import ROOT, running

FOLDERS = ["data", "deployments", "flows", "prompts", "tasks"]
STAGES = ["ingest", "retrieve", "features", "generate", "classify", "parse", "score", "report"]
# A module imports only from its own package and the layers below it.
LAYERS = [
    ["__main__"],
    ["api", "cli"],
    ["commands", "service"],
    ["deployments"],
    ["flows"],
    ["tasks.watch"],
    ["training"],
    ["checking"],
    ["tasks.run"],
    [f"tasks.{stage}" for stage in STAGES],
    ["tasks.calling"],
    ["tasks.controls"],
    ["plan"],
    ["models"],
    ["store"],
    ["files"],
    ["checkers"],
    ["core"],
    ["data", "prompts"],
]


def sources():
    """Every file of the package, under the path that it installs to."""
    for folder, _, names in os.walk(ROOT / "src" / "fairsay", followlinks=True):
        yield from (Path(folder) / name for name in names if not name.endswith(".pyc"))


def test_every_package_is_listed_and_linked():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {f"fairsay.{name}".rpartition(".")[0] for name, _ in modules()}
    assert [(ROOT / "src" / "fairsay" / folder).resolve() for folder in FOLDERS] == [ROOT / f for f in FOLDERS]


def layer(module):
    places = [
        (name, depth) for depth, names in enumerate(LAYERS) for name in names if f"{module}.".startswith(f"{name}.")
    ]
    return max(places, key=lambda place: len(place[0]), default=("", -1))


def modules():
    """Each module's name below `fairsay`, with its file."""
    for path in (path for path in sources() if path.suffix == ".py"):
        yield ".".join(path.relative_to(ROOT / "src" / "fairsay").with_suffix("").parts), path


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def test_every_module_is_in_a_layer():
    assert {name for name, _ in modules() if layer(name)[1] < 0} == {"__init__", "tasks.__init__"}


def test_imports_run_one_way_and_no_stage_imports_another():
    wrong = []
    for name, path in modules():
        own, depth = layer(name)
        for target in (target for target in imported_by(path) if target.startswith("fairsay.")):
            other, other_depth = layer(target.removeprefix("fairsay."))
            if other != own and other_depth <= depth:
                wrong.append(f"{name} imports {target}")
    assert wrong == []


@pytest.mark.parametrize("between", ["modules", "packages"])
def test_there_is_no_circle_of_imports_even_inside_a_package(between):
    known = {name.removesuffix(".__init__"): name for name, _ in modules()}
    graph = defaultdict(set)
    for name, path in modules():
        for target in (target[8:] for target in imported_by(path) if target.startswith("fairsay.")):
            ends = name, known.get(target) or known[target.rpartition(".")[0]]
            if between == "packages":  # A package may use its own subpackages and be used by them.
                ends = [end.rpartition(".")[0] for end in ends]
            if not any(f"{a}.".startswith(f"{b}.") or not b for a, b in (ends, ends[::-1])):
                graph[ends[0]].add(ends[1])
    assert len(graph) > 10
    TopologicalSorter(graph).prepare()


def test_every_benchmark_can_be_imported(monkeypatch):
    names = [path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")]
    assert "engine" in names
    monkeypatch.syspath_prepend(ROOT)
    for name in names:
        import_module(f"benchmarks.{name}")


def environment():
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment(), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def repository():
    """The working tree, committed in a repository of its own."""
    if not (shutil.which("uv") and (ROOT / ".git").exists()):
        pytest.skip("needs uv and a git checkout")
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            (Path("repository") / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("repository") / name, follow_symlinks=False)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "-A"], [*author, "commit", "-m", "Test"]):
        call("git", *command, cwd="repository")
    return Path("repository").resolve()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_the_main_job(prefect_server, endpoint, repository, source):
    requirement = f"git+file://{repository}"
    if source == "wheel":
        call("uv", "build", "--out-dir", "dist", repository)
        [requirement] = Path("dist").glob("*.whl")
        expected = {path.relative_to(ROOT / "src").as_posix() for path in sources()}
        assert expected <= set(zipfile.ZipFile(requirement).namelist())
    call("uv", "venv", "--python", sys.executable, "env")
    call("uv", "pip", "install", "--python", "env", "--no-deps", requirement)
    shutil.rmtree(repository)
    # The dependencies are borrowed. A path in a .pth file brings none of that folder's own .pth files along.
    [packages] = Path("env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(packages) in call("env/bin/python", "-c", "import fairsay.tasks; print(fairsay.tasks.__file__)")
    assert "analyze-and-summarize" in call("env/bin/fairsay", "run", "--model", "openai:m")
    if source == "wheel":
        assert "unacceptable" in call("env/bin/fairsay", "check", "--checker=guard-small", "You are a stupid clown.")
        url = address(port := free_port())
        with running(
            ["env/bin/fairsay", "serve", "--model=openai:m", f"--port={port}"], f"{url}/health", env=environment()
        ):
            [result] = httpx.post(f"{url}/v1/check", json={"input": "One."}, timeout=60).json()["results"]
            assert (result["outcome"], httpx.get(f"{url}/docs").status_code) == ("answered", 200)
