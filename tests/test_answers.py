"""What the report and the watch say in words."""

import pytest

import fairsay
from fairsay.store.workspace import Workspace
from fairsay.tasks.report import standings
from tests.endpoint import claim
from tests.results import write_results
from tests.support import number, write_corpus
from tests.test_watch import watch

GOLDS = [True] * 40 + [False] * 60


def right_on(count, of=100):
    return [gold if index < count else not gold for index, gold in enumerate(GOLDS[:of])]


def board_of(checkers):
    write_results(Workspace.open(), GOLDS, checkers)
    with fairsay.connect() as connection:
        [board] = standings.boards(connection)
    return board


@pytest.mark.parametrize(
    ("checkers", "answer"),
    [
        (
            {"a": right_on(90), "b": right_on(70)},
            "On own, zero-cls (a) ranks first: right on 90.0% of 100 items, 20.0 points ahead of zero-cls (b) "
            "(beyond noise), and 30.0 points ahead of always answering “acceptable” (beyond noise).",
        ),
        (
            {"a": right_on(62), "b": right_on(64)},
            "On own, zero-cls (b) ranks first: right on 64.0% of 100 items, 2.0 points ahead of zero-cls (a) "
            "(within noise), and 4.0 points ahead of always answering “acceptable” (within noise).",
        ),
        (
            {"a": GOLDS[:30] + [None] * 70},
            "On own, zero-cls (a) is the only checker: right on 30.0% of 100 items, "
            "30.0 points behind always answering “acceptable” (beyond noise).",
        ),
    ],
    ids=["clear", "close", "mostly_silent"],
)
def test_the_answer_says_who_is_best_and_whether_that_is_noise(checkers, answer):
    assert board_of(checkers).answer == answer


def test_the_rank_follows_the_figure_that_is_shown_as_ranked():
    board = board_of({"lucky": right_on(5, of=5), "solid": right_on(90), "poor": right_on(50)})
    assert [(row.model, row.share) for row in board.rows] == [("solid", 0.9), ("lucky", 1), ("poor", 0.5)]
    assert [round(row.share_low, 3) for row in board.rows] == [0.826, 0.566, 0.404]
    assert "level with zero-cls (lucky) on their shared items" in board.answer


def test_two_models_in_one_tick_are_each_tested_against_the_one_that_they_are_set_beside(app, endpoint, emitted):
    right = {"chat-old": 67, "chat-near": 69, "chat-far": 97}

    def answer(body):
        index = number(claim(body))
        is_unacceptable, is_right = index % 2 == 1, index < right[body["model"]]
        return "No." if is_unacceptable == is_right else "Yes."

    endpoint.answer, endpoint.models = answer, ["chat-old"]
    watch()
    with open("models.toml", "a") as file:
        file.write(f"corpora = ['{write_corpus(100)}']\n")
    app("watch")
    endpoint.models += ["chat-far", "chat-near"]
    before = len(emitted)
    said = app("watch").err
    assert (
        "lab:chat-near (zero-cls) is right on 69.0%, rank 2; the best so far, lab:chat-old, on 67.0%; "
        "the gap to it is within noise (2.0 points ahead on 100 shared items); the best now, lab:chat-far, on 97.0%; "
        "the gap to the best is beyond noise (28.0 points behind on 100 shared items)."
    ) in said
    [summary] = [event.payload["summary"] for event in emitted[before:] if event.event == "fairsay.watch.new-best"]
    assert "lab:chat-far (zero-cls) is right" in summary
    assert summary.endswith("on 67.0%; the gap to the best is beyond noise (30.0 points ahead on 100 shared items).")
