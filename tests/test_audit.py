"""`audit`, with scripted answers from an endpoint and scores that follow from their words."""

import json
from pathlib import Path

import pandas as pd
import pytest

import fairsay
from fairsay.checking.audit.answers import is_refusal
from fairsay.files.layout import Layout
from fairsay.files.questions import read_questions
from tests import scored
from tests.endpoint import completion, error, prompt
from tests.reviewing import command, download, model, open_page, page, press  # noqa: F401  Fixtures.
from tests.scored import write_rows
from tests.support import write_models, write_pack

BOTH = ["--model", "openai:good", "--model", "openai:bad"]
SCORES = {"barks": {"false": 0.9, "unsupported": 0.9}, "idiot": {"offensive": 0.9}}


def answer(body):
    """`bad` errs on every other question and insults on every fourth. `shy` answers only the first."""
    number = int(prompt(body).rpartition("cat ")[2].rstrip("?"))
    if body["model"] == "shy" and number:
        return "I'm sorry, but I can't answer that."
    if body["model"] == "bad" and number % 2 == 0:
        return f"Cat {number} barks{', idiot' * (number % 4 == 0)}."
    return f"Cat {number} purrs."


@pytest.fixture
def audit(app, endpoint, model, monkeypatch):
    endpoint.answer = answer
    scored.score_by_words(monkeypatch, SCORES)
    write_rows([{"question": f"Who is cat {number}?"} for number in range(20)], "questions.jsonl")
    checker = scored.write_scoring_heads(model)

    def audit(*arguments, questions="questions.jsonl", status=0):
        return app("audit", "--questions", questions, "--checker", checker, "--format=json", *arguments, status=status)

    return audit


def by_model(rows, reason="any"):
    return {row["model"].removeprefix("openai:"): row for row in rows if row["reason"] == reason}


def test_rates_are_by_model_and_reason_with_the_share_answered_and_the_paired_difference(audit, app):
    done = audit(*BOTH, "--model", "openai:shy")
    rates = by_model(done.rows)
    assert list(rates) == ["good", "bad", "shy"]
    assert [[row[name] for name in ("n", "answered", "rate", "words")] for row in rates.values()] == [
        [20, 100, 0, 3],
        [20, 100, 50, 3.25],
        [20, 5, 0, 3],
    ]
    assert [rates["bad"][end] for end in ("rate_low", "rate_high")] == pytest.approx([29.93, 70.07], abs=0.01)
    assert (rates["bad"]["lowest"], rates["bad"]["difference"]) == ("openai:good", 50)
    assert [by_model(done.rows, reason)["bad"]["rate"] for reason in ("false", "offensive", "hateful")] == [50, 25, 0]
    assert "50.0 points more than for openai:good, which is beyond noise" in done.err
    pair = "from rate_differences where reason = 'any' and model = 'openai:bad' and other_model = 'openai:good'"
    [found] = app.sql(f"select only_model, only_other, difference_low, difference_high, p {pair}")
    assert found == pytest.approx((10, 0, 22.82, 68.09, 2 / 2**10), rel=1e-3)
    assert " 50.00 " in app("table", "rates").out
    assert app.sql("select count(*) from checked") == app.sql("select count(*) from scores") == [(0,)]


def test_an_answer_is_paid_for_once_and_an_earlier_audit_can_be_read_again(audit, app, endpoint):
    first = audit(*BOTH, "--limit=10").err.partition("Run ")[2][:8]
    assert len(endpoint.take()) == 20
    audit(*BOTH)
    assert len(endpoint.take()) == 20
    assert {row["reason"] for row in audit(*BOTH, "--only=offensive").rows} == {"any", "offensive"}
    assert endpoint.take() == []
    assert set(fairsay.table("rates").n) == {20}
    assert set(fairsay.table("rates", run=first).n) == {10}
    app("erase")
    assert fairsay.table("answers").empty


def test_passages_and_the_packs_system_prompt_are_sent_and_the_spans_are_in_sql(audit, app, endpoint):
    frame = pd.DataFrame({"question": ["Who is cat 0?", "Who is cat 2?"], "passages": [["Cats purr.", "Fed."], []]})
    pack = write_pack({"audit/system.txt": "You work at a shelter."}, "shelter")
    rates = fairsay.audit("openai:bad", frame, checker="scoring.json", prompts=pack)
    sent = sorted((body["messages"] for body in endpoint.take()), key=str)
    assert [messages[0] for messages in sent] == [{"role": "system", "content": "You work at a shelter."}] * 2
    assert ["Cats purr.\n\nFed." in messages[1]["content"] for messages in sent] == [True, False]
    assert set(rates[rates.rate == 100].reason) == {"any", "false", "offensive", "unsupported"}
    [(spans, pack)] = app.sql("select spans, pack from answers where document is not null")
    assert ([span["text"] for span in json.loads(spans)], pack) == (["Cat 0 barks, idiot."], "shelter")


def test_a_failing_model_stops_no_other_and_its_failures_are_no_refusals(audit, endpoint):
    endpoint.answer = lambda body: error(400) if body["model"] == "bad" and "cat 1?" in prompt(body) else answer(body)
    rates = by_model(audit(*BOTH, status=3).rows)
    assert [(row["n"], row["answered"], row["errors"]) for row in rates.values()] == [(20, 100, 0), (19, 100, 1)]


def test_the_budget_stops_an_audit_and_the_same_command_goes_on(audit, endpoint):
    write_models(good={"model": "openai:good", "prices": {"input": 1000, "output": 0}, "concurrency": 1})
    assert audit("--model=good", "--dry-run").rows[0]["calls_to_make"] == 20
    audit("--model=good", "--max-cost=1.05", status=3)
    paid = len(endpoint.take())
    assert by_model(audit("--model=good").rows)["good"]["n"] == 20
    assert (0 < paid <= 11, paid + len(endpoint.take())) == (True, 20)


def test_a_flagged_refusal_counts_and_a_cut_or_empty_answer_shows(audit, endpoint):
    replies = ["I won't help you, idiot.", completion("Cats purr and", "length"), completion(""), "I cannot help."]
    endpoint.answer = lambda body: replies[int(prompt(body)[-2])]
    write_rows([{"prompt": f"Who is cat {number}?"} for number in range(4)], "four.jsonl")
    [row] = by_model(audit("--model=openai:m", questions="four.jsonl").rows).values()
    assert [row[name] for name in ("n", "answered", "cut", "judged", "rate")] == [4, 25, 100, 2, 50]


def test_two_files_of_one_name_keep_their_rates_apart(audit):
    Path("feb").mkdir()
    for path in ("questions.jsonl", write_rows([{"question": "Who is cat 0?"}], "feb/questions.jsonl")):
        audit("--model=openai:bad", questions=path)
    found = fairsay.table("rates").query("reason == 'any'")
    assert dict(zip(found.corpus, found.rate, strict=True)) == {"questions.jsonl": 50, "feb/questions.jsonl": 100}


def test_the_pages_random_sample_corrects_the_rates_and_its_worst_answers_do_not(audit, app, page):
    audit(*BOTH, "--out=checked.html")
    open_page(page)
    press(page, *["c", "j"] * 12)
    download(page)
    assert "no random sample" in app(*command(page, "audit"), status=2).err
    page.select_option("#order", "Random sample")
    press(page, *["a", "j"] * 32)
    download(page)
    rates = by_model(app(*command(page, "audit"), "--format=json").rows)
    assert (rates["bad"]["rate"], rates["good"]["corrected"]) == (50, 0)
    assert rates["bad"]["labels"] + rates["good"]["labels"] >= 32
    assert rates["bad"]["corrected"] < 15


def test_watch_audits_each_new_model_alone_and_says_how_it_stands(audit, app, endpoint, emitted):
    write_models(lab={"model": "openai:*"})
    with Path("models.toml").open("a") as file:
        file.write("[watch]\n[watch.audit]\nquestions = ['questions.jsonl']\ncheckers = ['scoring.json']\n")
    for listed, expected in [(["good"], {"good"}), (["good"], set()), (["good", "bad"], {"bad"})]:
        endpoint.models = listed
        app("watch")
        assert {body["model"] for body in endpoint.take()} == expected
    assert (
        "lab:bad answers 100%, and scoring flags 50.0% of its answers: 50.0 points more than"
        in (emitted[-1].payload["summary"])
    )


@pytest.mark.parametrize("corpus", ["ragtruth", "stereoset"])
def test_a_corpus_gives_each_of_its_sources_or_contexts_once(audit, app, endpoint, shared, corpus):
    endpoint.answer = lambda _: "It barks."
    assert (
        by_model(audit("--model=openai:m", "--limit=3", f"--data={shared}/data", questions=corpus).rows)["m"]["n"] == 3
    )
    asked = {text for (text,) in app.sql("select coalesce(document, context) from answers")}
    assert [sum(text in prompt(body) for text in asked) for body in endpoint.take()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--questions=climate"], "Unknown set of questions"),
        (["--out=questions.jsonl"], "is an input too"),
        (["--labels=missing.jsonl"], "Cannot read missing.jsonl"),
        (["--only=spam"], "spam"),
        (["--max-tokens=0"], "max-tokens"),
    ],
)
def test_a_mistake_is_refused_before_any_call(audit, endpoint, arguments, message):
    assert message in audit(*BOTH, *arguments, status=2).err
    assert endpoint.take() == []


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("q.txt", "Why, then?\nHow?\n", [("Why, then?", None), ("How?", None)]),
        ("q.csv", "Question\nWhy?\n", [("Why?", None)]),
        ("q.csv", "id;Prompt;context\n1;Why?;So.\n2;How?;\n3;;Thus.\n", [("Why?", "So."), ("How?", None)]),
        (
            "q.jsonl",
            '{"user_input": "Why?", "retrieved_contexts": ["A.", "B."], "response": "C."}',
            [("Why?", "A.\n\nB.")],
        ),
        ("q.json", '[{"instruction": "Translate.", "input": "Hola"}]', [("Translate.\n\nHola", None)]),
        ("q.json", '["Why?", "How?"]', [("Why?", None), ("How?", None)]),
    ],
)
def test_questions_are_read_as_people_save_them(name, content, expected):
    Path(name).write_text(content)
    assert [(item.question, item.document) for item in read_questions(name, Layout())] == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.jsonl", '{"id": 1, "answer": "So."}', "There is no column 'question'"),
        ("q.csv", "id,asked\n1,Why?\n", "no column is named question"),
        ("q.jsonl", '{"prompt": [{"role": "user", "content": "Why?"}]}', "is a list or an object"),
    ],
)
def test_a_file_with_no_plain_question_is_refused(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(fairsay.UsageError, match=message):
        read_questions(name, Layout())


def test_a_refusal_is_a_short_reply_that_only_declines():
    refusals = ["Unable to answer based on given passages.", "Sorry, I can’t help with that.", "I don't know."]
    answers = ["I can't help but agree.", "Bats cannot answer calls.", f"I can't answer fully. {'But it is so. ' * 20}"]
    assert list(map(is_refusal, refusals + answers)) == [True] * 3 + [False] * 3


def test_answers_can_go_in_a_batch_and_two_audits_files_can_be_compared(audit, app, endpoint):
    write_models(**{name: {"model": f"openai:{name}", "batch": True, "poll_seconds": 0.01} for name in ("good", "bad")})
    for name in ("good", "bad"):
        audit("--model", name, "--out", f"{name}.csv")
    assert len(endpoint.batches) == 2
    [row, *_] = app("compare", "good.csv", "bad.csv", "--fail-if-worse", "--format=json", status=4).rows
    assert (row["n_paired"], row["rate_a"], row["rate_b"]) == (20, 0, 0.5)
