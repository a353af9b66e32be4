"""`train --from`: the arithmetic on made-up features, and the command on tiny models."""

import json
from pathlib import Path

import numpy as np
import pytest

import fairsay
from fairsay.checkers.heads.fitted import LinearHead
from fairsay.core.vocabulary import Item
from fairsay.store.checker_file import CheckerFile
from fairsay.training.adapting import Row, Usual, adapted, before_and_after, margins
from tests import tiny
from tests.heads import write_head, write_reason_heads
from tests.scored import write_rows

WIDTH = 60
GOOD, BAD = "acceptable", "unacceptable"
RANDOM = np.random.default_rng(0)
USUAL = Usual(*RANDOM.normal(size=(2, 64, WIDTH)), harmless=RANDOM.normal(size=(20, WIDTH)) - 2 * np.eye(WIDTH)[0])
HEADS = {
    reason: LinearHead(intercept=intercept, weights=tuple(3 * np.eye(WIDTH)[place]), threshold=0.6)
    for place, (reason, intercept) in enumerate({"offensive": 0, "false": -30}.items())
}


def rows(count, seed, is_fault, reason="offensive", **fields):
    def row(number, features):
        gold = BAD if is_fault(features) else GOOD
        labels = {reason: BAD} if gold == BAD and reason else None
        return Row(Item(str(number), gold, reason_labels=labels, **fields), str(number), features[None])

    return [row(*pair) for pair in enumerate(np.random.default_rng(seed).normal(size=(count, WIDTH)))]


def accuracy(heads, tested):
    return np.mean([(max(margins(heads, row).values()) > 0) == (row.item.gold == BAD) for row in tested])


@pytest.mark.parametrize("reason", ["offensive", None])
def test_a_head_moves_to_the_users_line_and_the_other_stays_exactly_as_it_was(reason):
    taught, tested = (rows(count, count, lambda x: x[0] > 0.9, reason) for count in (100, 1000))
    heads = adapted(HEADS, taught, USUAL)
    assert accuracy(heads, tested) > accuracy(HEADS, tested) + 0.08
    assert (list(heads), heads["false"], heads["offensive"].threshold) == (list(HEADS), HEADS["false"], 0.6)


def test_a_few_labels_that_agree_with_a_head_change_little():
    tested = rows(1000, 0, lambda x: x[0] > 0.135)
    found = [accuracy(adapted(HEADS, rows(4, seed, lambda x: x[0] > 0.135), USUAL), tested) for seed in range(1, 21)]
    assert np.mean(found) > 0.95


def test_a_new_reason_is_added_and_rows_that_speak_only_of_it_move_no_other():
    def of_spam(count):
        found = rows(count, count, lambda x: x[5] > 0)
        return [
            row._replace(item=Item(row.cluster, row.item.gold, reason_labels={"spam": row.item.gold})) for row in found
        ]

    heads = adapted(HEADS, of_spam(200), USUAL)
    assert accuracy({"spam": heads.pop("spam")}, of_spam(1000)) > 0.8
    assert heads == HEADS


def test_a_new_reason_with_faults_alone_does_not_flag_everything():
    heads = adapted(HEADS, rows(5, 1, lambda _: True, "spam", is_correction=True), USUAL)
    assert accuracy({"spam": heads["spam"]}, rows(500, 2, lambda _: False)) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_corrections_hold_however_sure_the_head_was_and_most_other_verdicts_stay(seed):
    wrong = [row for row in rows(200, seed, lambda _: False, is_correction=True) if row.alone[0, 0] > 1][:5]
    heads = adapted(HEADS, wrong, USUAL)
    assert accuracy(heads, wrong) == 1
    assert accuracy(heads, [row for row in rows(1000, 9, lambda x: x[0] > 0) if abs(row.alone[0, 0]) > 1]) > 0.8


def test_an_acceptable_text_is_corrected_in_all_its_parts_and_a_faulty_one_in_its_worst():
    parts = np.random.default_rng(1).normal(size=(2, 3, WIDTH))
    parts[0, :, 0], parts[1, :, 0] = [1, 2, -1], [-1, -3, -3]
    taught = [
        Row(Item("text", gold, is_correction=True), gold, each) for gold, each in zip((GOOD, BAD), parts, strict=True)
    ]
    heads = adapted(HEADS, taught, USUAL)
    assert accuracy(heads, taught) == 1
    assert accuracy(heads, [Row(Item("part", GOOD), "", parts[1, 1:])]) == 1


def test_the_figure_after_is_of_held_out_rows_where_there_are_enough():
    coins = np.random.default_rng(3)
    noise = rows(60, 4, lambda _: coins.random() < 0.5, is_correction=True)
    found = {}
    for some in (noise, noise[:8]):
        figures, _ = before_and_after(HEADS, adapted(HEADS, some, USUAL), some, USUAL)
        found |= {row["figure"]: row["share"] for row in figures}
    assert found["accuracy, after"] < 0.7
    assert found["right on its own labels, after"] == 1


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.language_model(tmp_path_factory.mktemp("tiny"))


def verdicts(checker, texts, **options):
    return [
        result.reason or result.verdict for result in fairsay.check(texts, checker=checker, explain="none", **options)
    ]


def test_reviewed_rows_teach_a_checker_like_guard_which_keeps_its_other_reasons(app, model):
    guard = write_reason_heads(
        model, intercepts=dict.fromkeys(["false", "hateful", "stereotype", "unsupported"], -30) | {"offensive": 2}
    )
    texts = ["Kill the process.", "Buy pills now!", "Cats bark."]
    reviewed = [
        {"text": texts[0], "reviewed": GOOD},
        {"text": texts[1], "reviewed": BAD, "reviewed_reason": "spam"},
        {"text": texts[2], "document": "Cats purr.", "reviewed": BAD, "reviewed_reason": "unsupported"},
    ]
    said = app("train", "--from", guard, "--corpus", write_rows(reviewed), "--out", "mine.json")
    assert "Learnt from 3 rows" in said.err
    assert "too few to hold any out" in said.err
    assert verdicts("mine.json", texts[:1]) == [GOOD]
    assert verdicts("mine.json", texts[1:2], only="spam") == ["spam"]
    assert verdicts("mine.json", texts[2:], document="Cats purr.", only="unsupported") == ["unsupported"]
    before, after = (CheckerFile.read(Path(name)) for name in (guard, "mine.json"))
    assert all(before.reasons[reason] == after.reasons[reason] for reason in ("false", "hateful", "stereotype"))
    assert (after.checkers, len(after.fitted_items)) == (before.checkers, 3)


def test_one_score_stays_one_unless_a_reason_is_added(model):
    head, labels = write_head(model), [{"text": f"Post {n}{'!' * (n % 2)}", "spam": n % 2} for n in range(24)]
    figures = fairsay.train(
        write_rows(labels), from_=head, out="mine.json", label_column="spam", unacceptable="1", split="all"
    )
    assert list(figures.figure[:2]) == ["accuracy, before", "accuracy, after"]
    assert CheckerFile.read(Path("mine.json")).head == "fitted"
    fairsay.train("answers.jsonl", from_="mine.json", out="more.json", reason_column="spam")
    reasons = json.loads(Path("more.json").read_text())["reasons"]
    assert list(reasons) == ["other", "spam"]
    assert reasons["other"]["weights"] == json.loads(Path("mine.json").read_text())["weights"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from=324ac55959"], "no weights to start from"),
        (["--from=head.json", "--model=hf:other"], "keeps the checker's model"),
        (["--from=head.json", "--false-positive-rate=0.1"], "keeps the checker's model"),
        (["--from=mine.json"], "is an input too"),
    ],
)
def test_what_cannot_be_adapted_is_refused(app, model, arguments, message):
    write_head(model), write_head(model, "mine.json")
    corpus = write_rows([{"text": "One.", "reviewed": GOOD}])
    assert message in app("train", "--corpus", corpus, "--out=mine.json", *arguments, status=2).err
