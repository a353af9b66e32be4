"""`prefect.yaml`, deployed to a work pool whose real worker runs a study."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fairsay import deployments
from tests.endpoint import error, plausible
from tests.served import Api
from tests.support import write_models

pytestmark = pytest.mark.slow


def test_prefect_yaml_deploys_to_a_work_pool(app, endpoint, prefect_server, monkeypatch):
    from prefect.workers.process import ProcessWorker

    api = Api()
    template = ProcessWorker.get_default_base_job_template()
    api.post("work_pools/", name="fairsay", type="process", base_job_template=template)
    deploy = ["deploy", "--all", "--prefect-file", str(Path(deployments.__file__).with_name("prefect.yaml"))]
    done = subprocess.run([sys.executable, "-m", "prefect", "--no-prompt", *deploy], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(api.deployment(name) for name in ("watch", "check", "audit", "train"))
    write_models(m={"concurrency": 1})
    endpoint.answer = lambda body: plausible(body) if endpoint.calls > 1 else error(503)
    options = {"models": ["m"], "strategies": ["zero-cls"], "workspace": str(app.workspace.resolve())}
    options["models_file"] = str(Path("models.toml").resolve())
    run = api.post(f"deployments/{api.deployment('study')}/create_flow_run", parameters={"options": options})
    monkeypatch.delenv("PREFECT_LOGGING_EXTRA_LOGGERS")  # A user's worker has not imported fairsay.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    asyncio.run(ProcessWorker("fairsay").start(run_once=True))
    assert app.sql("select status, calls_made from runs") == [("completed", 6)]
    assert "m: HTTP 503. Trying again." in api.said(run)
