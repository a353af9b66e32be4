import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fairsay.core.model import Model, ModelSpec
from tests import tiny
from tests.faults import TABLES
from tests.ray_cluster import BEFORE_THE_KILL, ITEMS, STUDY
from tests.support import ROOT, write_corpus, write_models

pytest.importorskip("prefect_ray")

# Ray asks a public DNS server and cloud metadata addresses when it starts, so it gets a network with loopback alone.
# A PID namespace as well ends every process of Ray's with the test.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATED += ["sh", "-c", 'ip link set lo up && "$@"', "-"]


@pytest.mark.parametrize(
    ("settings", "nodes", "workers"),
    [
        ({"model": "hf:m"}, [{"CPU": 8, "GPU": 2}, {"CPU": 4}], (2, {"num_cpus": 1, "num_gpus": 1})),
        (
            {"model": "vllm:m", "engine": {"tensor_parallel_size": 2}},
            [{"CPU": 8, "GPU": 3}] * 2,
            (2, {"num_cpus": 1, "num_gpus": 2}),
        ),
        ({"model": "hf:m"}, [{}, {"CPU": 8}, {"CPU": 4}], (2, {"num_cpus": 4})),
        ({"model": "openai:m"}, [{"CPU": 8, "GPU": 4}], (1, {"num_cpus": 1})),
    ],
)
def test_workers_ask_for_the_gpus_that_their_model_needs(settings, nodes, workers):
    from fairsay.models.cluster import workers_for

    assert workers_for(Model("m", ModelSpec(**settings), {}, Path()), nodes) == workers


@pytest.mark.slow
def test_a_cluster_that_loses_a_node_gives_a_local_runs_tables(app, endpoint, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace here")
    write_models(m={"identity": "the same in each namespace"})
    write_corpus(ITEMS)
    tiny.language_model("tiny")
    app(*STUDY, "--workspace=local")

    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "RAY_USAGE_STATS_ENABLED": "0"}
    environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    command = [*ISOLATED, sys.executable, "-m", "tests.ray_cluster"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    result = json.loads(Path("result.json").read_text())
    assert (result["statuses"], "Lost Ray worker" in done.stderr) == ([0, 0], True), done.stderr[-4000:]
    assert result["killed_at"] == BEFORE_THE_KILL < 2 * ITEMS <= result["calls"] <= 2 * ITEMS + 2
    assert [app.sql(query, "ray") for query in TABLES] == [app.sql(query, "local") for query in TABLES]
    assert "Spreading hf:tiny over 1 Ray workers" in done.stderr
    assert json.loads(Path("head.json").read_text())["fitted_on"]["n"] == ITEMS
