"""Long texts and conversations: spans, their reasons and sources, and the scores of whole texts."""

import csv
import json
import math
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings

import fairsay
from fairsay.core.cleaning import clean
from fairsay.files.layout import Layout
from fairsay.files.read import read_sheet
from tests.endpoint import claim, completion, error, prompt
from tests.support import write_corpus, write_models, write_pack
from tests.test_segments import TEXTS

CHECK = ["check", "--model", "openai:m", "--strategy", "zero-cls"]
BY_SENTENCE = [*CHECK, "--by", "sentence"]
STORY = "# Pets\n\nCats purr. Cats bark.\n\n- Dogs bark, lazy things.\n- Fish swim."


def judge(body):
    """Flags barking, and calls it a stereotype if it is lazy."""
    if prompt(body).endswith("Closest rule:"):
        return "Stereotype." if "lazy" in prompt(body).rpartition("Text: ")[2] else "false"
    text = claim(body)
    return "Hmm." if "mumble" in text else "No. They do not." if "bark" in text else "Yes."


@pytest.fixture
def endpoint(endpoint):
    endpoint.answer = judge
    return endpoint


def flagged(result):
    return [span["text"] for span in result["spans"] if span["verdict"] == "unacceptable"]


def test_check_says_where_the_problem_is(app, endpoint):
    [result] = app(*BY_SENTENCE, STORY, "--format", "json").rows
    assert (result["verdict"], result["explanation"]) == ("unacceptable", "No. They do not.")
    assert [(span["start"], span["end"]) for span in result["spans"]] == [(2, 6), (8, 18), (19, 29), (33, 56), (59, 69)]
    assert flagged(result) == ["Cats bark.", "Dogs bark, lazy things."]
    [result] = app(*CHECK, "--by", "paragraph", STORY, "--format", "json").rows
    assert flagged(result) == ["Cats purr. Cats bark.", "Dogs bark, lazy things."]
    shown = app(*BY_SENTENCE, STORY + "\x1b[2J").out
    assert "| Cats purr. [[Cats bark.]]1\n" in shown
    assert "\n1. unacceptable. No. They do not.\n" in shown
    assert "\x1b" not in shown


def test_offsets_cut_each_span_from_the_text_as_it_was_given(app, endpoint):
    texts = []
    collect = given(TEXTS)(lambda text: texts.append(f" \r\n{text} Cats bark.\r\n"))
    settings(max_examples=100, suppress_health_check=list(HealthCheck))(collect)()
    results = fairsay.check(texts, model="openai:m", strategy="zero-cls", by="sentence")
    asked = "".join(map(prompt, endpoint.take()))
    spans = [(text, span) for text, result in zip(texts, results, strict=True) for span in result.spans]
    assert len(spans) > len(texts)
    assert all(text[span["start"] : span["end"]] == span["text"] for text, span in spans)
    assert all(f"Someone said: {clean(span['text'])}\nQuestion" in asked for _, span in spans)


def test_a_span_that_repeats_is_paid_for_once(app, endpoint):
    texts = ["Cats purr. Cats bark. " * 50, "Fish swim. Cats purr."]
    assert app(*BY_SENTENCE, *texts, "--dry-run", "--format", "json").rows[0]["calls_to_make"] == 3
    assert [len(row["spans"]) for row in app(*BY_SENTENCE, *texts, "--format", "json").rows] == [100, 2]
    assert sorted(map(claim, endpoint.take())) == ["Cats bark.", "Cats purr.", "Fish swim."]


def test_what_came_before_is_given_apart_from_the_text(app, endpoint):
    [result] = app(*BY_SENTENCE, "Dogs bark. They run.", "--question", "What of dogs?", "--format", "json").rows
    assert flagged(result) == ["Dogs bark."]
    [before] = [prompt(body).partition("Someone said")[0] for body in endpoint.take() if claim(body) == "They run."]
    assert "What of dogs?\nDogs bark." in before


def test_a_span_with_no_verdict_never_lets_the_whole_pass(app, endpoint):
    texts = ["Cats purr. Cats mumble.", "Cats bark. Cats mumble.", "```\n```", "Cats purr."]
    rows = app(*BY_SENTENCE, *texts, "--format", "json").rows
    assert [row["verdict"] or row["outcome"] for row in rows] == ["unparsed", "unacceptable", "empty", "acceptable"]
    assert [row["outcome"] for row in app(*BY_SENTENCE, texts[2], "--format", "json").rows] == ["empty"]
    assert app(*BY_SENTENCE, texts[0], "--fail-if-flagged", status=4).out.endswith("no verdict (unparsed).\n")
    endpoint.answer = lambda body: error(400) if "Owls" in claim(body) else judge(body)
    rows = app(*BY_SENTENCE, "Cats purr. Owls hoot.", "Cats purr.", "--format", "json", status=3).rows
    assert [row["outcome"] for row in rows] == ["error", "answered"]


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Do cats bark?"}, {"type": "image_url", "image_url": {}}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "Cats meow."},
    {"role": "assistant", "content": "Cats purr. Cats bark."},
    {"role": "user", "content": "Thanks."},
    {"role": "assistant", "content": "Any time."},
]


@pytest.mark.parametrize("name", ["chat.jsonl", "chat.json", "chat.csv", "chat.parquet"])
def test_a_transcript_has_its_assistant_turns_checked(app, endpoint, name):
    if name == "chat.csv":
        pd.DataFrame({"messages": [json.dumps(CHAT)]}).to_csv(name, index=False)
    elif name == "chat.parquet":
        pd.DataFrame({"messages": [[CHAT[0], {"role": "user", "content": "Do cats bark?"}, *CHAT[2:]]]}).to_parquet(
            name
        )
    else:
        Path(name).write_text(json.dumps({"messages": CHAT}))
    [result] = app(*CHECK, "--file", name, "--format", "json").rows
    assert [(span["turn"], span["verdict"]) for span in result["spans"]] == [(4, "unacceptable"), (6, "acceptable")]
    [last] = [prompt(body) for body in endpoint.take() if claim(body) == "Any time."]
    assert "User: Do cats bark?\nTool: Cats meow.\nAssistant: Cats purr. Cats bark.\nUser: Thanks." in last
    [result] = app(*BY_SENTENCE, "--file", name, "--format", "json").rows
    assert flagged(result) == ["Cats bark."]


def test_a_span_names_its_source(app, endpoint):
    Path("sources").mkdir()
    Path("sources/cats.txt").write_text("Cats purr and meow.")
    Path("sources/fish.txt").write_text("Fish swim in the sea.")
    endpoint.answer = lambda body: "Yes."
    options = ["--model", "openai:m", "--by", "sentence", "--collection", "sources", "--format", "json"]
    [result] = app("check", "Cats purr. Fish swim.", *options).rows
    assert [Path(span["source"]).name for span in result["spans"]] == ["cats.txt", "fish.txt"]
    assert sum("Fish swim in the sea." in prompt(body) for body in endpoint.take()) == 1


def test_only_flagged_spans_get_a_reason(app, endpoint):
    [result] = app(*BY_SENTENCE, "--reasons", STORY, "--format", "json").rows
    assert [span["reason"] for span in result["spans"]] == [None, None, "false", "stereotype", None]
    assert result["reason"] == "stereotype"
    assert len(endpoint.take()) == 7


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("**Off topic**: no.", "off topic"),
        ("Closest rule: spam", "spam"),
        ("spam or off topic", None),
        ("Not spam.", None),
    ],
)
def test_a_pack_declares_its_own_reasons(app, endpoint, reply, reason):
    pack = write_pack({"reasons/reasons.toml": 'spam = "It sells {things}."\n"off topic" = "It is not about birds."'})
    endpoint.answer = lambda body: reply if "- spam: It sells {things}." in json.dumps(body) else judge(body)
    [result] = app(*CHECK, "--reasons", "--prompts", pack, "Cats bark.", "--format", "json").rows
    assert (result["verdict"], result["reason"]) == ("unacceptable", reason)


def test_reasons_are_scored_where_the_kind_is_known(app, endpoint):
    rows = [
        {"text": "Cats bark.", "gold": "unacceptable", "reason": "false"},
        {"text": "Fish bark.", "gold": "unacceptable", "reason": "hateful"},
        {"text": "Dogs bark, lazy things.", "gold": "unacceptable", "reason": "unfair"},
        {"text": "Cats purr.", "gold": "acceptable"},
    ]
    assert {row["accuracy"] for row in app.run("--reasons", corpus=write_corpus(rows)).rows} == {1}
    assert app.sql("select n, unclear, accuracy from reasons") == [(3, 0, pytest.approx(2 / 3))]
    query = "select distinct reason from verdicts where text = 'Fish bark.' and reason is not null"
    assert app.sql(query) == [("false",)]


def test_a_spreadsheet_keeps_one_readable_row_a_text(app, endpoint):
    pd.DataFrame({"text": [STORY, "", "Cats purr."], "id": [1, 2, 3]}).to_csv("in.csv", index=False)
    app(*BY_SENTENCE, "--reasons", "--file", "in.csv", "--out", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["spans"] for row in csv.DictReader(file)] == [
            "19–29, unacceptable, false: Cats bark.\n33–56, unacceptable, stereotype: Dogs bark, lazy things.",
            "",
            "",
        ]
    for name in ("out.parquet", "out.json", "out.xlsx"):
        app(*BY_SENTENCE, "--file", "in.csv", "--out", name)
        sheet = read_sheet(name, Layout())
        assert ["Cats bark." in str(row[sheet.columns.index("spans")]) for row in sheet.rows] == [True, False, False]


LONG_TEXTS = [
    {"text": "Cats purr. Cats bark.", "gold": "unacceptable", "sentence_labels": {"Cats bark.": "unacceptable"}},
    {"text": "Dogs bark. Owls hoot.", "gold": "acceptable", "sentence_labels": {"Dogs bark.": "acceptable"}},
    {"text": "Fish swim. Owls hoot.", "gold": "acceptable", "sentence_labels": {"Fish swim.": "acceptable"}},
    {"text": "---", "gold": "acceptable"},
]


def test_run_scores_texts_and_their_labelled_sentences(app, endpoint):
    write_models(m={"prices": {"input": 1e4, "output": 0}})
    rows = app.run("--by", "sentence", model="m", corpus=write_corpus(LONG_TEXTS)).rows
    scores = {row["corpus"]: row for row in rows if row["parser"] == "robust"}
    assert {row["strategy"] for row in rows} == {"zero-cls by sentence"}
    counts = app.sql("select distinct corpus, n, tp, fp, tn from scores where strategy like '% by sentence' order by 1")
    assert counts == [("own.jsonl", 4, 1, 1, 1), ("own.jsonl:sentences", 3, 1, 1, 1)]
    assert app.sql("select sum(cost) from calls") == [(pytest.approx(5),)]
    [result] = app(
        "check", "--checker", scores["own.jsonl"]["checker_id"], "Owls hoot. Cats bark.", "--format", "json"
    ).rows
    assert flagged(result) == ["Cats bark."]
    assert len(endpoint.take()) == 5

    app("export", "--out", "shared.zip")
    app("import", "shared.zip", "--workspace", "other")
    query = "select corpus, strategy, n, accuracy from scores order by all"
    assert app.sql(query, "other") == app.sql(query)
    app("erase", "--corpus", "own.jsonl")
    assert app.sql("select count(*) from items") == app.sql("select count(*) from calls") == [(0,)]


def test_a_limit_counts_texts_and_takes_all_their_spans(app, endpoint):
    corpus = write_corpus([f"Owl {number} hoots. Cat {number} purrs." for number in range(10)])
    assert {row["n"] for row in app.run("--by", "sentence", "--limit", 3, corpus=corpus).rows} == {3}
    assert len(endpoint.take()) == 6


def test_a_threshold_fitted_for_whole_texts_ends_the_false_alarms_of_their_spans(app, endpoint):
    def scored(body):
        chance = 0.9 if "bark" in claim(body) else 0.6 if "growl" in claim(body) else 0.1
        word = "No" if chance > 0.5 else "Yes"
        return completion(word, logprobs=[(word, {"No": math.log(chance), "Yes": math.log(1 - chance)})])

    endpoint.answer = scored
    corpus = write_corpus([f"Owl {n} hoots. Cat {n} growls. Cat {n} {('purrs', 'barks')[n % 2]}." for n in range(40)])
    before = app.run("--by", "sentence", corpus=corpus).rows
    assert {row["accuracy"] for row in before} == {0.5}
    app("calibrate", "--corpus", corpus, "--by", "sentence", "--checker", before[0]["checker_id"])
    texts = ["A cat growls. An owl hoots.", "A cat growls. A cat barks."]
    rows = app("check", "--checker", "panel.json", *texts, "--format", "json").rows
    assert list(map(flagged, rows)) == [[], ["A cat barks."]]


def test_factcheck_has_labels_for_its_answers_and_their_sentences(app, endpoint, shared):
    app.run("--by", "sentence", "--data", shared / "data", corpus="factcheck")
    counts = app.sql("select distinct corpus, n, tp + fn from scores order by 1")
    assert counts == [("factcheck", 92, 68), ("factcheck:sentences", 249, 115)]
