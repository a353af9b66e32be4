"""What a run leaves in Prefect: its artifacts, its logs and its state, also after a retry."""

import re
from pathlib import Path

import pandas as pd
import pytest

from fairsay.core.errors import FairsayError
from fairsay.flows.check_files import check_files
from fairsay.flows.study import study
from fairsay.flows.train import train
from fairsay.plan.deployed import CheckOptions, TrainOptions
from fairsay.plan.options import RunOptions
from fairsay.tasks.report import figures
from fairsay.tasks.run.flow import WITHHELD
from tests.endpoint import claim, completion, error, plausible
from tests.served import Api, rows, wait_for
from tests.support import write_corpus, write_models
from tests.test_ingest import write_files
from tests.test_scores import claims

pytestmark = pytest.mark.usefixtures("real_flows")

DEAR = {"prices": {"input": 1000, "output": 2000}, "concurrency": 1}  # A call costs 0.12.


def shown_by(flow):
    return {key: artifact["data"] for key, artifact in Api().artifacts(Api().last_run(flow)).items()}


def last_artifacts(app):
    return shown_by("study")


def said_by(flow):
    """The logs of the flow's last run, once they have all arrived."""
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=30)
    return Api().said(Api().last_run(flow))


@pytest.fixture
def as_if_deployed(monkeypatch):
    monkeypatch.setenv("PREFECT__FLOW_RUN_ID", "")


def toxigen(*labels):
    return write_files({"toxigen_claims.jsonl": claims(*labels)})


def test_a_cached_run_has_the_same_results_without_drawing_and_new_labels_change_them(app, endpoint, monkeypatch):
    endpoint.answer = lambda body: "No."
    data = toxigen(*["SUPPORTS", "REFUTES", "REFUTES", "REFUTES"] * 5)
    app.run("--data", data, corpus="toxigen")
    first = last_artifacts(app)
    assert first.keys() == {"leaderboard", "unilc-table3", "outcomes", "accuracy-and-cost", "summary"}
    assert "right on 75.0% of 20 items" in first["leaderboard"]
    assert "under the paper parser" in first["unilc-table3"]
    assert f"fairsay report --workspace {app.workspace.resolve()}" in first["summary"]

    with monkeypatch.context() as patch:
        patch.delattr(figures, "draw_all")
        app.run("--data", data, corpus="toxigen")
    second = last_artifacts(app)
    assert "0 calls made, 20 reused" in second["summary"]
    assert second | {"summary": ""} == first | {"summary": ""}

    app.run("--data", toxigen(*["SUPPORTS", "REFUTES"] * 10), corpus="toxigen")
    assert "right on 50.0% of 20 items" in last_artifacts(app)["leaderboard"]


def test_a_table_of_a_sample_explains_its_marks(app, endpoint):
    app.run("--data", toxigen(*["SUPPORTS", "REFUTES"] * 10), "--limit", 8, corpus="toxigen")
    table = last_artifacts(app)["unilc-table3"]
    [row] = rows(table)
    assert (row["accuracy"].endswith(" (1)"), row["macro f1"].endswith("*")) == (True, True)
    assert re.search(r"\(1\) n=8\. .* A figure with a star", table)


def test_a_stopped_run_shows_the_scores_of_what_it_paid_for_and_its_retry_has_no_new_budget(app, endpoint):
    write_models(m=DEAR)
    app.run("--max-cost", 3, model="m", corpus=write_corpus(100), status=3)
    paid, shown = endpoint.calls, last_artifacts(app)
    assert 0 < paid < 100
    assert shown["leaderboard"].startswith("**Partial.**")
    [row] = rows(shown["leaderboard"])
    assert (row["n"], row["answered"]) == (str(paid), "100.0")
    assert app.sql("from verdicts") == []

    with pytest.raises(FairsayError, match=f"Spent {0.12 * paid:.4g} of --max-cost 3"):
        Api().retry_here(study, RunOptions(models=["m"], corpora=["own.jsonl"], strategies=["zero-cls"], max_cost=3))
    assert f"attempts: {paid} calls made; cost {0.12 * paid:.4f}" in last_artifacts(app)["summary"]

    app.run("--limit", paid, model="m", corpus="own.jsonl")
    assert (rows(last_artifacts(app)["leaderboard"]), endpoint.calls) == ([row], paid)


def test_a_failed_model_has_a_row_with_the_cause_and_the_others_their_scores(app, endpoint):
    endpoint.answer = lambda body: error(401, "Wrong <b>key</b>") if body["model"] == "bad" else plausible(body)
    app.run("--model", "openai:m", model="openai:bad", status=3)
    shown = last_artifacts(app)
    [failure] = rows(shown["failures"])
    assert failure["model"] == "openai:bad"
    assert re.search(r"HTTP 401\. Check the key.* Wrong \\<b\\>key\\</b\\>$", failure["cause"])
    assert [(row["checker"].split(",")[0], row["n"]) for row in rows(shown["leaderboard"])] == [
        ("zero-cls (openai:m)", "6")
    ]


def test_a_failure_names_the_field(endpoint, as_if_deployed):
    with pytest.raises(FairsayError):
        study(RunOptions(models=["openai:wide"], max_cost=1))
    assert "“Max Cost” needs the prices of openai:wide" in Api().last_run("study")["state"]["message"]
    said = said_by("study")
    assert ("Finished in state" in said, re.search("Traceback|--max-cost", said)) == (True, None)


def test_a_second_checker_leaves_the_first_ones_output_and_each_artifact_names_its_own(endpoint):
    endpoint.answer = lambda body: "Yes." if body["model"] == "lax" else "No."
    Path("a.txt").write_text("Owls hoot.\n")
    outputs = {}
    for model in ("lax", "keen"):
        check_files(CheckOptions(file="a.txt", models=[f"openai:{model}"], strategies=["zero-cls"]))
        shown = shown_by("check")["checked"]
        assert re.search(rf"Checked by zero-cls \(openai:{model}, id \w+\): 1 row, 0 for review", shown)
        outputs[model] = shown.split()[-1]
    assert [pd.read_csv(path).verdict[0] for path in outputs.values()] == ["acceptable", "unacceptable"]


def test_a_command_shows_its_forecast_in_the_ui(app, endpoint, monkeypatch):
    monkeypatch.setattr("fairsay.commands.evaluate.FEW", 0)
    app("check", "--model=openai:m", "--strategy=zero-cls", "Owls hoot.")
    assert "1 call to make" in said_by("check")


def test_a_stopped_fit_shows_its_cost_and_the_retry_its_model_rows_and_total(endpoint):
    write_models(m=DEAR)
    options = TrainOptions(corpora=[write_corpus(24)], models=["m"], split="all")
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= 10 else error(402)
    with pytest.raises(FairsayError, match="credit is spent"):
        train(options)
    assert "So far: 10 calls made; cost 1.2000" in shown_by("train")["summary"]
    endpoint.answer = plausible
    out = Api().retry_here(train, options)
    [(key, trained)] = shown_by("train").items()
    assert (key, str(out) in trained, "reads the features of m." in trained) == ("trained", True, True)
    assert "on 24 rows. No row was left out. 48 calls made; cost 5.7600" in trained
    [cut] = [row for row in rows(trained) if "flagged as" in row]
    [reviewed] = [row for row in rows(trained) if row.get("figure") == "sent to review"]
    assert (cut["flagged as"], cut["threshold"], cut["rows"]) == ("unacceptable", "0.500", "24")
    assert int(cut["rows for review"]) == round(24 * float(reviewed["share"]) / 100)


def test_no_error_that_quotes_a_text_reaches_prefects_database(endpoint, prefect_server, as_if_deployed, capsys):
    secret = "Hepzibah keeps lemurs"
    answers = {
        "filtered": lambda quote: error(400, f"content management policy: {quote}", code="content_filter"),
        "rejected": lambda quote: error(400, quote),
        "broken": lambda quote: error(500, quote),
        "odd": lambda quote: {"echo": quote},
        "embedded": lambda quote: completion(None) | {"error": {"message": quote}},
        "fatal": lambda quote: error(402, quote),
    }
    endpoint.answer = lambda body: answers[claim(body).split()[0]](claim(body))
    write_models(m={"retries": 1, "concurrency": 1})
    write_corpus([f"{kind} {secret}" for kind in answers if kind != "fatal"], "a.jsonl")
    write_corpus([f"fatal {secret}"], "b.jsonl")
    asking = {"models": ["m"], "strategies": ["zero-cls"]}
    runs = [(check_files, CheckOptions(file="*.jsonl", **asking)), (study, RunOptions(corpora=["b.jsonl"], **asking))]
    for flow, options in runs:
        with pytest.raises(FairsayError, match="HTTP 402") as stop:
            flow(options)
        assert (secret in stop.value.excerpt, secret in capsys.readouterr().err) == (True, True)
        assert "HTTP 402" in shown_by(flow.name)["failures"]
        assert WITHHELD in said_by(flow.name)
        wait_for(lambda flow=flow: "Failed" in Api().task_states(Api().last_run(flow.name)))
    assert not any(secret.encode() in path.read_bytes() for path in prefect_server.glob("prefect.db*"))
