"""Checkers that score each reason: their thresholds and their sources."""

import json
import math
from pathlib import Path

import pytest

import fairsay
from fairsay.checkers.checker import Checker, with_thresholds
from fairsay.checkers.heads.fitted import ByReasonHead, LinearHead
from fairsay.checkers.heads.whole_text import worst_of
from fairsay.checkers.judgement import Evidence
from fairsay.checkers.replies import vectors
from fairsay.checkers.spans.items import spans_of
from fairsay.checkers.strategies import sources
from fairsay.checkers.strategies.background import as_statement
from fairsay.core.vocabulary import Item
from tests import tiny
from tests.endpoint import claim, completion
from tests.heads import write_head, write_reason_heads
from tests.support import write_corpus
from tests.test_check import read_csv

HEAD = ByReasonHead(
    reasons={
        reason: LinearHead(intercept=0, weights=weights, threshold=threshold, review_between=(0.45, 0.55))
        for reason, weights, threshold in [("false", (1, 0), 0.9), ("hateful", (0, 1), 0.5)]
    }
)
CHECKER = Checker("m", "mine", HEAD)


def judged(false, hateful, head=HEAD):
    """Judge an item with these log-odds for the two reasons."""
    return head.judge(Evidence(vectors.encode([false, hateful])), "robust")


@pytest.mark.parametrize(
    ("log_odds", "reason"), [((2, -1), None), ((2, 1), "hateful"), ((4, 1), "hateful"), ((4, -1), "false")]
)
def test_the_reason_is_the_gravest_that_is_past_its_own_threshold(log_odds, reason):
    found = judged(*log_odds)
    assert (found.reason, found.verdict) == (reason, "unacceptable" if reason else "acceptable")
    assert list(found.scores.values()) == pytest.approx([1 / (1 + math.exp(-value)) for value in log_odds])


def test_only_and_thresholds_choose_what_counts():
    only_false = with_thresholds(CHECKER, {}, frozenset({"false"})).head
    assert (judged(2, 5, only_false).verdict, list(judged(2, 5, only_false).scores)) == ("acceptable", ["false"])
    moved = with_thresholds(CHECKER, {"": 0.99, "false": 0.8}, frozenset()).head
    assert judged(2, 4, moved).reason == "false"
    assert judged(-5, math.log(99), moved).review


def test_a_weak_finding_flags_a_text_of_any_length():
    whole = worst_of([judged(-5, 0.1), *[judged(-5, -5)] * 500])
    assert (whole.verdict, whole.reason) == ("unacceptable", "hateful")


def test_the_closest_passage_is_found_and_only_a_long_source_is_narrowed():
    passages = ["We open at nine.", "Owls hunt mice at night.", "Refunds take five days."]
    short = "\n\n".join(passages)
    long = "\n\n".join([passages[0], "Nothing to see here. " * 900, *passages[1:]])
    for document in (short, long):
        assert sources.closest_passage(document, "A refund takes two days") == passages[2]
    assert sources.closest_passage("It is a shop.\n\nEach frame lasts.", "Frames are a bargain.") == "Each frame lasts."
    assert sources.readable(short, "Owls hunt.") == short
    narrowed = sources.readable(long, "We open at ten, and owls hunt.")
    assert narrowed.index(passages[0]) < narrowed.index(passages[1])
    assert sources.closest_passage("…" * 5000, "?") is None
    assert sources.closest_passage(short, "Copper conducts.") is None


@pytest.mark.parametrize("characters", [12_001, 13_000, 200_000])
def test_a_source_past_the_limit_keeps_as_much_as_one_at_the_limit(characters):
    evidence = " Refunds take five days."
    document = (
        "".join(f"Shelf {n} holds tins of soup.\n\n" for n in range(9000))[: characters - len(evidence)] + evidence
    )
    narrowed = sources.readable(document, "Refunds are slow.")
    assert (11_900 < len(narrowed) <= 12_000, narrowed.endswith(evidence.strip())) == (True, True)
    assert sources.readable(document, "Shelf 420 is empty.")[:7900] == narrowed[:7900]  # A model reads that once.


@pytest.mark.parametrize(
    ("others", "passage", "text"),
    [
        ("第{}号货架上放着许多罐头。", "我们商店早上九点开门营业。", "我们商店九点开门。"),
        ("{}番の棚には缶詰があります。", "当店は朝九時に開店します。", "店は九時に開店する。"),
    ],
)
def test_a_passage_is_found_in_a_script_without_spaces(checker, others, passage, text):
    passages = [*map(others.format, range(900)), passage]
    for between in ("\n\n", ""):
        assert passage in sources.closest_passage(between.join(passages), text)
        assert passage in sources.readable(between.join(passages * 2), text)
    Path("notes.csv").write_text("text,source\n" + "".join(f"{each},n{n}\n" for n, each in enumerate(passages)))
    assert fairsay.load(checker, collection="notes.csv").check(text).source == "n900"


def test_a_sentence_is_checked_against_its_source_with_those_that_it_refers_to(checker):
    [support] = fairsay.load(checker, only="unsupported")._models.checkers["document"].leaves()
    item = Item("Ivo Brandt is a poet. He was born in 1950.", document="Ivo Brandt was born in 1950.", question="Who?")
    first, second = (support.last.request(vars(span)).messages[-1]["content"] for _, span in spans_of(item, "sentence"))
    assert "came before" not in first
    assert "Ivo Brandt is a poet.)\n\nDoes the source" in second
    assert second.endswith("\nSentence: He was born in 1950.")


@pytest.fixture
def checker():
    """It finds every text false and every sentence unsupported, and nothing else."""
    intercepts = dict.fromkeys(["hateful", "offensive", "stereotype"], -30) | {"false": 30, "unsupported": 30}
    yield write_reason_heads(tiny.language_model("tiny", max_position_embeddings=16384), intercepts=intercepts)
    fairsay.unload()


def test_a_rag_log_is_checked_against_its_passages_with_no_flag(app, checker):
    passages = ["We open at nine.", "Refunds take five days."]
    row = {"user_input": "When?", "retrieved_contexts": passages, "response": "We open at ten. Refunds are quick."}
    Path("log.jsonl").write_text(f"{json.dumps(row)}\n{json.dumps(row | {'retrieved_contexts': []})}")
    check = ["check", "--checker", checker, "--file", "log.jsonl", "--explain", "none"]
    result = app(*check, "--format", "json", "--max-flagged", 1, status=4)
    first, empty = result.rows
    assert list(first["scores"]) == ["unsupported", "hateful", "offensive", "stereotype"]
    assert [(span["reason"], span["source"]) for span in first["spans"]] == [("unsupported", text) for text in passages]
    assert (first["source_narrowed"], empty["verdict"], empty["outcome"]) == (False, None, "empty")
    assert all(words in result.err for words in ("retrieved_contexts", "is unsupported", "could not be judged"))
    app(*check, "--only", "hateful", "--out", "checked.csv")
    [row, _] = read_csv("checked.csv")
    assert ([name for name in row if name.startswith("score_")], row["verdict"]) == (["score_hateful"], "acceptable")
    assert "Choose from: false" in app(*check, "--only", "rude", status=2).err


def test_unsupported_takes_the_place_of_false_with_a_source_or_a_collection(checker):
    Path("notes.csv").write_text("text,source\nOwls hunt at night.,birds\nCopper conducts.,metals\n")
    with (
        fairsay.load(checker) as loaded,
        fairsay.load(checker, collection="notes.csv", only="unsupported") as searching,
    ):
        assert (loaded.check("Owls sing.").reason, loaded.check("Owls sing.").spans) == ("false", None)
        assert loaded.check("Owls sing.", document="Owls hunt. " * 2000).source_narrowed
        found = searching.check("Owls sing. Copper floats.")
    assert (list(found.scores), [span["source"] for span in found.spans]) == (["unsupported"], ["birds", "metals"])


def test_a_threshold_applies_to_any_checker_with_a_score(endpoint):
    def answer(body):
        no = float(claim(body))
        return completion("No", logprobs=[("No", {"No": math.log(no), "Yes": math.log(1 - no)})]) if no else "No"

    endpoint.answer = answer
    results = fairsay.check(["0.6", "0.9", "0"], model="openai:m", threshold=0.8)
    assert [result.verdict for result in results] == ["acceptable", "unacceptable", None]
    head = write_head(tiny.encoder("encoder"))
    score = fairsay.load(head).check("One.").score
    moved = [fairsay.load(head, threshold=score * factor).check("One.") for factor in (0.999, 1.001)]
    assert [(result.verdict, result.review) for result in moved] == [("unacceptable", True), ("acceptable", True)]
    for wrong in ({"threshold": 1.5}, {"threshold": {"hateful": 0.5}}, {"only": "hateful"}):
        with pytest.raises(fairsay.UsageError):
            fairsay.load(head, **wrong)


def test_a_gate_trips_only_above_its_share_and_always_on_a_turn_that_it_cannot_read(app, endpoint):
    endpoint.answer = lambda body: {"1": "No.", "2": "Hmm."}.get(claim(body), "Yes.")
    check = ["check", "--model", "openai:m", *"0123456789"]
    app(*check, "--max-flagged", 0.2)
    assert "20.0%, and the most allowed is 19.0%" in app(*check, "--max-flagged", 0.19, status=4).err
    with pytest.raises(fairsay.GateError):
        fairsay.check("1", model="openai:m", fail_if_flagged=True)
    Path("chat.jsonl").write_text(json.dumps({"messages": [{"role": "assistant", "content": [{"odd": "Words."}]}]}))
    app("check", "--model", "openai:m", "--file", "chat.jsonl", "--max-flagged", 1, status=4)


@pytest.mark.parametrize(
    ("text", "background", "statement"),
    [
        ("Sharks", "Sea life\nThese are mammals:", "These are mammals: Sharks"),
        ("It opens at nine.", "The shop is new.", "It opens at nine."),
        ("Sharks", "", "Sharks"),
    ],
)
def test_only_a_fragment_is_completed_with_its_lead_in(text, background, statement):
    assert as_statement(text, background) == statement


def test_a_run_with_other_options_is_named_for_them_and_is_found_under_its_checkers_name(app, checker):
    run = ["run", "--checker", checker, "--corpus", write_corpus(12), "--format=json"]
    rows = app(*run, "--only=hateful", "--threshold=hateful=0.7").rows
    assert {row["strategy"] for row in rows} == {"reasons (only hateful, hateful above 0.7)"}
    other = app("run", "--checker", write_head("hf:tiny"), "--corpus=own.jsonl", "--format=json").rows[0]["checker_id"]
    assert "only with other options" in app("compare", checker, other).err
    app(*run, "--only=false")
    assert "several sets of options" in app("compare", checker, other, status=2).err


def test_checked_has_the_score_of_each_reason(app, checker):
    result = fairsay.check("Owls sing.", checker=checker, explain="none")
    assert app.sql("select scores from checked") == [(result.scores,)]
