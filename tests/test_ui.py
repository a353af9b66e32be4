"""`fairsay ui`, its schedule and a work pool, with a real server, runner and browser."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from fairsay import deployments
from fairsay.deployments import server
from tests.endpoint import plausible
from tests.support import until
from tests.test_ingest import write_files
from tests.test_scores import claims
from tests.test_watch import called, watch

pytestmark = pytest.mark.slow


class Api:
    def __init__(self, url):
        self.url = url

    def post(self, path, **body):
        return httpx.post(f"{self.url}/api/{path}", json=body, timeout=60).raise_for_status().json()

    def deployment(self, name):
        return until(lambda: httpx.get(f"{self.url}/api/deployments/name/{name}/{name}", timeout=60).json().get("id"))

    def runs(self, *states):
        return self.post("flow_runs/filter", flow_runs={"state": {"name": {"any_": states}}})


@pytest.fixture
def start_ui(spawn):
    def start(*arguments):
        with open("ui.log", "w") as log:
            process = spawn("ui", "--port", server.free_port(), *arguments, alone=True, stderr=log)
        return Api(process.stdout.readline().strip().removesuffix("/deployments"))

    return start


def test_a_run_from_the_form_can_be_cancelled_and_retried_and_shows_its_table(start_ui, endpoint, page, spawn):
    assert spawn("run", "--model", "openai:earlier", "--strategy", "zero-cls", alone=True).wait() == 0
    ui = start_ui("--data", write_files({"toxigen_claims.jsonl": claims(*["SUPPORTS", "REFUTES"] * 10)}))
    endpoint.calls = 0
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= 12 else asyncio.sleep(600)

    page.goto(f"{ui.url}/deployments/deployment/{ui.deployment('study')}/run")
    page.locator("textarea").first.fill("openai:m")
    for field, choice in (("Corpora", "toxigen"), ("Strategies", "zero-cls")):
        control = page.locator(".schema-form-property", has_text=f"{field} (Optional)").last.locator(".p-select")
        control.get_by_role("button").first.press("ArrowDown")
        page.get_by_role("option").get_by_text(choice, exact=True).click()
        control.get_by_text(choice).wait_for()
        page.get_by_text("Run Name").click()
    page.get_by_role("button", name="Submit").click()
    until(lambda: endpoint.calls == 20)
    [run] = ui.runs("Running")
    assert run["name"] == "openai:m on toxigen"

    page.goto(f"{ui.url}/runs/flow-run/{run['id']}")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Confirm").click()
    until(lambda: ui.runs("Cancelled") and not endpoint.in_flight)

    endpoint.answer = plausible
    page.reload()
    page.get_by_role("button", name="Retry").click()
    page.get_by_role("dialog").get_by_role("button", name="Retry").click()
    page.locator(".state-badge", has_text="Completed").first.wait_for()
    until(lambda: len(ui.runs("Completed")) == 2)
    assert endpoint.calls == 28

    page.reload()
    page.locator(".p-tabs").get_by_text("Artifacts").locator("visible=true").first.click()
    page.get_by_text("unilc-table3").last.click()
    page.locator("table", has_text="toxic_f1").wait_for()
    assert "openai:m" in page.inner_text("table")

    assert spawn("run", "--model", "openai:later", "--strategy", "zero-cls", alone=True).wait() == 0
    assert {run["name"].split()[0] for run in ui.runs("Completed")} == {"openai:earlier", "openai:m", "openai:later"}


def test_the_schedule_runs_a_new_model_and_only_that(start_ui, endpoint):
    endpoint.models = ["chat-1"]
    watch("cron = '* * * * * */15'")
    ui = start_ui()

    def after_an_idle_tick():
        ticks = len(ui.runs("Cached"))
        until(lambda: len(ui.runs("Cached")) > ticks)
        return called(endpoint)

    until(lambda: endpoint.calls == 6)
    assert called(endpoint) == ["chat-1"]
    endpoint.models.append("chat-2")
    until(lambda: endpoint.calls == 12)
    assert called(endpoint) == ["chat-2"]
    assert after_an_idle_tick() == []
    assert {"leaderboard", "what-changed"} <= {artifact["key"] for artifact in ui.post("artifacts/filter")}


def test_prefect_yaml_deploys_to_a_work_pool(app, endpoint):
    from prefect.workers.process import ProcessWorker

    def prefect(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "prefect", "--no-prompt", *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    api = Api(os.environ["PREFECT_API_URL"].removesuffix("/api"))
    api.post(
        "work_pools/", name="fairsay", type="process", base_job_template=ProcessWorker.get_default_base_job_template()
    )
    prefect("deploy", "--all", "--prefect-file", str(Path(deployments.__file__).with_name("prefect.yaml")))
    options = {"models": ["openai:m"], "strategies": ["zero-cls"], "workspace": str(app.workspace.resolve())}
    api.post(f"deployments/{api.deployment('study')}/create_flow_run", parameters={"options": options})
    prefect("worker", "start", "--pool", "fairsay", "--run-once")
    assert app.sql("select status, calls_made from runs") == [("completed", 6)]
    assert api.deployment("watch")
