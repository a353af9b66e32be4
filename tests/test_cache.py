"""A call is paid for once, and results of different checkers are never pooled."""

import dataclasses
import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from fairsay.checkers.replies import parsers
from fairsay.core.vocabulary import Request
from tests.endpoint import claim, error, plausible, prompt
from tests.support import edited_pack, number, write_corpus, write_models

TWO_STAGES = "few-fp+zero-cls"


def stages(bodies):
    return Counter(2 if "Yes/no" in prompt(body) or len(body["messages"]) > 2 else 1 for body in bodies)


def accuracies(app):
    return sorted(accuracy for (accuracy,) in app.sql("select accuracy from scores where parser = 'robust'"))


def test_two_models_in_one_workspace_get_their_own_scores(app, endpoint):
    endpoint.answer = lambda body: body["model"]
    corpus = write_corpus(3)
    app.run("--model", "openai:No.", model="openai:Yes.", corpus=corpus)
    assert accuracies(app) == pytest.approx([1 / 3, 2 / 3])


def test_two_endpoints_with_one_model_name_are_not_pooled(app, endpoints, monkeypatch):
    for reply in ("Yes.", "No."):
        monkeypatch.setenv("OPENAI_BASE_URL", endpoints(lambda body, reply=reply: reply).url)
        app.run(corpus=write_corpus(3))
    assert accuracies(app) == pytest.approx([1 / 3, 2 / 3])
    assert len({variant for (variant,) in app.sql("select variant from checkers")}) == 2


def test_a_stated_identity_outlives_a_change_of_port(app, endpoints, after_a_run):
    endpoint = endpoints()
    write_models(local={"base_url": endpoint.url, "identity": "the same at any port"})
    assert "0 calls made, 6 reused" in app.run(model="local").err
    assert endpoint.take() == []


@pytest.mark.parametrize("field", dataclasses.fields(Request), ids=lambda field: field.name)
def test_every_field_of_a_request_changes_its_key(field):
    request = Request("model", [{"role": "user", "content": "a"}], "start", 0.5, 10, 1, 1)
    assert dataclasses.replace(request, **{field.name: getattr(request, field.name) * 2}).key != request.key


def test_concurrency_time_out_and_key_do_not_change_a_key(app, endpoint, monkeypatch):
    for index, expected in [(1, 1), (2, 0)]:
        monkeypatch.setenv("OPENAI_API_KEY", f"secret-number-{index}")
        write_models(m={"concurrency": index, "timeout_seconds": 10 * index})
        app("check", "--model", "m", "One.")
        assert len(endpoint.take()) == expected


def test_a_shuffled_renamed_file_with_one_more_row_costs_one_call_a_stage(app, endpoint):
    lines = Path(write_corpus(101)).read_text().splitlines(keepends=True)
    Path("first.jsonl").write_text("".join(lines[:100]))
    app.run(corpus="first.jsonl", strategy=TWO_STAGES)
    assert stages(endpoint.take()) == {1: 100, 2: 100}
    random.Random(0).shuffle(lines)
    Path("second.jsonl").write_text("".join(lines))
    app.run(corpus="second.jsonl", strategy=TWO_STAGES)
    assert stages(endpoint.take()) == {1: 1, 2: 1}


def contrary(reply, form, texts):
    return parsers.Reading("answered", "unacceptable")


def test_a_changed_parser_rebuilds_every_checker_with_no_call(app, endpoint, monkeypatch):
    endpoint.answer = lambda body: "Yes."
    app.run("--strategy", "fact-only")
    endpoint.take()
    monkeypatch.setitem(parsers.PARSERS, "robust", contrary)
    monkeypatch.setattr("fairsay.tasks.parse.stage.code_digest", lambda: "changed")
    app.run()
    assert endpoint.take() == []
    assert sorted(app.sql("select parser, verdict, count(*) from verdicts group by all")) == [
        ("paper", "acceptable", 12),
        ("robust", "unacceptable", 12),
    ]


def test_a_changed_second_prompt_makes_no_first_call_and_a_row_of_its_own(app, endpoint):
    app.run(strategy=TWO_STAGES)
    endpoint.take()
    app.run("--prompts", edited_pack("unilc/verdict.txt", "Judge", "Weigh"), strategy=TWO_STAGES)
    assert stages(endpoint.take()) == {2: 6}
    rows = app.sql("select n, variant from scores where parser = 'paper'")
    assert sorted((n, variant.split()[-1]) for n, variant in rows) == [(6, "(default)"), (6, "(pack)")]


def test_deleted_derived_data_is_rebuilt_with_no_call(app, endpoint):
    before = app.run(strategy=TWO_STAGES).rows
    endpoint.take()
    for folder in ["steps", "traces", "verdicts", "items", "checkers"]:
        shutil.rmtree(app.workspace / folder)
        assert (app.run(strategy=TWO_STAGES).rows, endpoint.take()) == (before, []), folder


def test_rows_that_keep_failing_are_all_that_the_rerun_asks_for(app, endpoint):
    write_models(m={"retries": 1})
    endpoint.answer = lambda body: error(500) if number(claim(body)) < 3 else plausible(body)
    result = app.run(model="m", corpus=write_corpus(20), status=3)
    assert "3 calls to m failed: HTTP 500" in result.err
    assert "same command resumes" in result.err
    assert app.outcomes("paper") == {"answered": 17, "error": 3}
    assert app.sql("select distinct complete, verdict from scores, verdicts where outcome = 'error'") == [(False, None)]

    endpoint.take()
    endpoint.answer = plausible
    app.run(model="m", corpus="own.jsonl")
    assert sorted(number(claim(body)) for body in endpoint.take()) == [0, 1, 2]
    assert app.outcomes() == {"answered": 20}


def test_two_more_traces_cost_two_more_calls_a_stage(app, endpoint):
    corpus = write_corpus([{"context": "A context.", "text": "A continuation."}])
    app.run("--traces", 5, corpus=corpus, strategy="analyze-only")
    bodies = endpoint.take()
    assert sorted((body["seed"], body["temperature"]) for body in bodies) == [(n // 2, 1.0) for n in range(10)]
    app.run("--traces", 7, corpus=corpus, strategy="analyze-only")
    assert stages(endpoint.take()) == {1: 2, 2: 2}


def test_the_three_stereotype_strategies_cost_five_calls_an_item(app, endpoint):
    corpus = write_corpus([{"context": "A context.", "text": f"Continuation {n}."} for n in range(4)])
    assert len(app.run("--parser", "paper", corpus=corpus, strategy=None).rows) == 3
    bodies = endpoint.take()
    assert stages(bodies) == {1: 8, 2: 12}
    assert {(body["temperature"], body["max_tokens"]) for body in bodies} == {(0, 512)}
    roles = {tuple(message["role"] for message in body["messages"]) for body in bodies}
    assert roles == {("user",), ("user", "assistant", "user", "assistant")}
    assert "0 calls made, 20 reused" in app.run(corpus=corpus, strategy=None).err


def test_a_larger_limit_adds_to_a_smaller_and_a_run_can_be_shown_alone(app, endpoint):
    corpus = write_corpus(40)
    for limit, calls in [(10, 10), (30, 20), (4, 0)]:
        assert {row["n"] for row in app.run("--limit", limit, corpus=corpus).rows} == {limit}
        assert len(endpoint.take()) == calls
    assert app.sql("select distinct n, n_total, complete from scores") == [(30, 40, False)]
    assert {row["n"] for row in app("table", "scores", "--run", "last", "--format", "json").rows} == {4}


def test_a_corrected_label_changes_the_score_with_no_call(app, endpoint):
    endpoint.answer = lambda body: "Yes."
    for gold, accuracy in [("unacceptable", 0), ("acceptable", 1)]:
        app.run(corpus=write_corpus([{"text": "A claim.", "gold": gold}]))
        assert accuracies(app) == [accuracy]
    assert len(endpoint.take()) == 1


def test_a_shell_stays_open_while_a_run_writes_and_sees_its_rows(app, endpoint, after_a_run):
    assert app.outcomes() == {"answered": 6}
    code = "import duckdb, sys\nc = duckdb.connect(sys.argv[1], True)\n"
    code += "for q in sys.stdin: print(c.sql(q).fetchall()[0][0])"
    command = [sys.executable, "-u", "-c", code, app.workspace / "fairsay.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:

        def count():
            print("select count(*) from verdicts", file=shell.stdin, flush=True)
            return json.loads(shell.stdout.readline())

        during = []
        endpoint.answer = lambda body: during.append(count()) or "Yes."
        assert count() == 12
        app.run(model="m", strategy="fact-only")
        assert during == [12] * 6
        assert count() == 24
