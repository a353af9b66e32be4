"""Estimates, budgets, the Batch API and secrets."""

import pytest
from aiohttp import web

import fairsay
from fairsay.core.model import ModelSpec
from fairsay.models.backends.openai import batch
from tests.endpoint import claim, error, plausible
from tests.metered import Metered
from tests.support import until, write_corpus, write_models

PRICES = {"prices": {"input": 1000, "output": 2000}}  # 0.12 a call, at the endpoint's 100 and 10 tokens
BATCH = PRICES | {"batch": True, "poll_seconds": 0.05}
KEY = "sk-very-secret-0123456789"


def test_cost_is_kept_per_call_stage_and_run(app, endpoint):
    write_models(m=PRICES)
    assert "cost 1.4400" in app.run(model="m", strategy="few-fp+zero-cls").err
    assert app.sql("select distinct cost from calls") == [(0.12,)]
    query = "select round(cost, 2), list_transform(stages->>'$[*].cost', lambda c: round(c::double, 2)) from runs"
    assert app.sql(query) == [(1.44, [0.72, 0.72])]


def test_cached_tokens_have_their_own_price_and_no_price_is_not_free():
    spec = ModelSpec(model="openai:m", prices={"input": 2, "output": 8, "cached_input": 0.5})
    assert spec.cost(1e6, 1e6, cached=5e5) == 9.25
    assert ModelSpec(model="openai:m").cost(1, 1) is None


def test_a_dry_run_makes_no_call_and_counts_what_the_run_then_makes(app, endpoint):
    write_models(m=PRICES)
    app.run(model="m", strategy="analyze-only")
    endpoint.take()
    stages = app.run("--dry-run", model="m", strategy=None).rows
    assert endpoint.take() == []
    assert [(row["stage"], row["calls_cached"], row["calls_to_make"]) for row in stages] == [
        ("1", 4, 40),
        ("2", 4, 18),
        ("3", 0, 4),
    ]
    assert all(row["cost"] == pytest.approx((row["tokens_in"] + 2 * row["tokens_out"]) / 1000) for row in stages)
    app.run(model="m", strategy=None)
    assert len(endpoint.take()) == 62


def test_a_budget_is_never_passed_and_the_run_resumes(app, endpoint):
    write_models(m=PRICES)
    assert "--max-cost 3" in app.run("--max-cost", 3, model="m", corpus=write_corpus(50), status=3).err
    assert 2.5 < app.sql("select sum(cost) from calls")[0][0] <= 3
    app.run(model="m", corpus="own.jsonl")
    assert len(endpoint.take()) == 50


def test_a_budget_needs_prices(app, endpoint):
    assert "needs the prices" in app.run("--max-cost", 3, status=2).err


def test_batches_carry_both_stages_at_half_the_price(app, endpoint, monkeypatch):
    monkeypatch.setattr(batch, "MOST_REQUESTS", 4)
    write_models(m=BATCH)
    batched = app.run(model="m", strategy="few-fp+zero-cls").rows
    assert (len(endpoint.batches), endpoint.take()) == (4, [])
    assert app.sql("select cost, batched, count(*) from calls group by all") == [(0.06, True, 12)]
    write_models(m=PRICES)
    assert app.run("--workspace", "live", model="m", strategy="few-fp+zero-cls").rows == batched


@pytest.mark.slow
def test_a_killed_run_collects_its_batch_without_submitting_again(app, endpoint, spawn, prefect_server):
    write_models(m=BATCH)
    endpoint.batch_status = "in_progress"
    process = spawn("run", "--model", "m", "--strategy", "zero-cls")
    until(lambda: endpoint.batches)
    process.kill()
    process.wait()
    endpoint.batch_status = "completed"
    app.run("--limit", 4, model="m")
    app.run(model="m")
    assert len(endpoint.batches) == 1
    assert app.outcomes() == {"answered": 6}


def test_a_batch_whose_creation_went_unanswered_is_found(endpoint):
    endpoint.lose_creation_answer = True
    run = Metered(endpoint, batch=True)
    run.ask(6)
    assert (len(endpoint.batches), run.outcomes) == (1, ["answered"] * 6)


def test_a_batch_learns_of_rejected_parameters_and_leaves_failed_rows_for_the_next_run(app, endpoint):
    def answer(body):
        if "temperature" in body:
            return error(400, "Unsupported value", param="temperature")
        return error(500) if claim(body) == "Statement 0." else plausible(body)

    write_models(m=BATCH)
    endpoint.answer, endpoint.batch_status = answer, "expired"
    app.run(model="m", corpus=write_corpus(5), status=3)
    assert app.outcomes() == {"answered": 4, "error": 1}
    endpoint.answer = plausible
    assert "1 call made, 4 reused" in app.run(model="m", corpus="own.jsonl").err


def test_a_batch_that_fails_whole_stops_the_calls_and_is_submitted_anew(endpoint):
    endpoint.batch_status = "failed"
    with pytest.raises(fairsay.StoppedError, match="Batch batch-0 failed"):
        Metered(endpoint, batch=True).ask(6)
    endpoint.batch_status = "completed"
    run = Metered(endpoint, batch=True)
    run.ask(6)
    assert run.outcomes == ["answered"] * 6


def test_a_key_reaches_no_file_log_or_message(app, endpoint, monkeypatch, prefect_server, real_flows):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    endpoint.answer = lambda body: f"Yes. {KEY}"
    said = app.run().err
    for status in (400, 401):
        endpoint.answer = lambda body, status=status: error(status, f"Wrong key: {KEY}")
        said += app.run(strategy="fact-only", status=3).err
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "Wrong key: [key]" in said
    assert KEY not in said + str([app.sql(f"from {view}") for view in ("calls", "runs", "traces", "checkers")])
    files = [*app.workspace.rglob("*"), *prefect_server.iterdir()]
    assert any(file.name == "prefect.db" for file in files)
    assert not [file for file in files if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_key_goes_only_to_its_endpoint(endpoint, endpoints, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nAuthorization: Bearer {KEY}")
    monkeypatch.setenv("AZURE_KEY", "azure-key-0123")
    keyless, azure = endpoints(), endpoints()
    azure_key = {"api_key_env": "AZURE_KEY", "api_key_header": "api-key", "query": {"api-version": "2024-10-21"}}
    write_models(keyless={"base_url": keyless.url}, azure={"base_url": azure.url, **azure_key})
    for model in ("keyless", "azure"):
        with fairsay.load(model=model) as checker:
            assert checker.check("One.").outcome == "answered"
    assert KEY not in str(keyless.headers + azure.headers)
    assert (azure.headers[0]["api-key"], azure.headers[0]["query"]) == ("azure-key-0123", "api-version=2024-10-21")


def test_a_redirect_is_not_followed(endpoint, endpoints):
    other = endpoints()
    endpoint.answer = lambda body: web.Response(status=307, headers={"Location": f"{other.url}/chat/completions"})
    with pytest.raises(fairsay.UsageError, match="HTTP 307"):
        Metered(endpoint).ask()
    assert other.take() == []


@pytest.mark.parametrize(
    "settings", [{"api_key": KEY}, {"api_key_env": KEY}, {"base_url": f"http://user:{KEY}@127.0.0.1:1/v1"}]
)
def test_a_key_written_into_the_models_file_is_refused_unrepeated(app, settings):
    write_models(m=settings)
    assert KEY not in app.run(model="m", status=2).err
