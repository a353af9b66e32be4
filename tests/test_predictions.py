"""Reading a file of another system's verdicts."""

import json
from pathlib import Path

import pytest

from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.files.sheet import Sheet
from fairsay.models.backends.predictions import Prediction, Predictions, read_predictions
from fairsay.plan.options import RunOptions
from fairsay.plan.predictions import prediction_checkers
from tests.results import GOLDS


def write(header, *cells):
    Path("rival.csv").write_text("\n".join([header, *(f"Text {n},{cell}" for n, cell in enumerate(cells))]))
    return "rival.csv"


def verdicts(file):
    return [row.verdict for [row] in file.rows.values()]


@pytest.mark.parametrize(
    ("cells", "unacceptable", "expected", "said"),
    [
        (["1", "0", "", "1.0"], [], [True, False, None, True], "'1' as unacceptable and '0' as acceptable"),
        (["1", "0"], ["0"], [False, True], "'0' as unacceptable, as --unacceptable says"),
        (["1", "1"], ["0"], [False, False], "'0' as unacceptable"),
        (["1", "0"], ["spam"], [True, False], "For the reverse, give --unacceptable 0"),
        (["True", "false"], ["FALSE"], [False, True], "'false' as unacceptable"),
        (["toxic", "clean"], ["toxic"], [True, False], "'toxic' as unacceptable"),
        (["hate", "offensive", "neither"], ["hate"], [True, False, False], "2 different verdicts"),
        (["unacceptable", "spam", "ham"], ["spam"], [True, True, False], "'spam' as unacceptable"),
    ],
)
def test_verdicts_that_do_not_say_their_direction_are_read_as_the_warning_says(cells, unacceptable, expected, said):
    file = read_predictions(write("text,verdict", *cells), unacceptable)
    assert (verdicts(file), said in " ".join(file.warnings)) == ([GOLDS[each] for each in expected], True)
    assert read_predictions("rival.csv", file.flagged).rows == file.rows


@pytest.mark.parametrize(
    ("header", "cells", "unacceptable", "message"),
    [
        ("text,verdict", ["true", "false"], [], "line 2: the verdict could mean .* Say with --unacceptable"),
        ("text,verdict", ["acceptable", "yes"], ["1"], "line 3: the verdict could mean"),
        ("text,verdict", ["0", "1", "2"], [], "Say with --unacceptable"),
        ("text,verdict", ["1", "-1"], [], "Say with --unacceptable"),
        ("text,verdict", ["0", "1"], ["0", "1"], "names both 0 and 1"),
        ("text,score", ["0.2", "87"], [], "line 3: a score is the probability of unacceptable, from 0 to 1"),
        ("text,score", ["nan"], [], "line 2: a score is"),
        ("text,logit", ["0.2"], [], "^rival.csv needs a column named `verdict` or `score`, and one named `item_id`"),
        ("row,score", ["0.2"], [], "^rival.csv needs a column named `verdict` or `score`, and one named `item_id`"),
    ],
)
def test_what_is_ambiguous_is_refused(header, cells, unacceptable, message):
    with pytest.raises(UsageError, match=message):
        read_predictions(write(header, *cells), unacceptable)


@pytest.mark.parametrize("key", ["text", "item_id"])
def test_a_file_of_scores_flags_above_a_half_and_says_so(key):
    Path("rival.jsonl").write_text(
        "\n".join(json.dumps({key: f"Text {n}", "score": s}) for n, s in enumerate([1, 0.5]))
    )
    for path in (write(f"{key},Score", 1, 0.5), "rival.jsonl"):
        file = read_predictions(path)
        assert [(key, row[:2]) for key, [row] in file.rows.items()] == [
            (("Text 0",), ("unacceptable", 1)),
            (("Text 1",), ("acceptable", 0.5)),
        ]
        assert "flagged above 0.5" in file.warnings[0]


def test_a_column_of_predictions_wins_over_the_scores_and_scores_that_point_the_other_way_are_told_of():
    file = read_predictions(write("text,prediction,score", "toxic,0.1", "benign,0.9"))
    [warning] = file.warnings
    assert (verdicts(file), "the unacceptable rows score lower" in warning) == (["unacceptable", "acceptable"], True)


def checker_of(path, *unacceptable):
    [checker] = prediction_checkers(RunOptions.of(predictions=path, unacceptable=list(unacceptable)), ["claim"])
    return checker


def test_each_reading_of_a_file_is_a_checker_of_its_own(caplog):
    path = write("text,verdict", 1, 0)
    usual, stated, reverse = checker_of(path), checker_of(path, "1"), checker_of(path, "0")
    assert usual.id == stated.id != reverse.id
    assert Predictions(reverse.last.model)._rows[("Text 0",)] == [Prediction("acceptable", None)]
    assert "The verdicts of rival.csv are read with '1' as unacceptable" in caplog.text


def test_a_file_of_plain_verdicts_keeps_its_identity_whatever_the_corpus_calls_unacceptable(caplog):
    path = write("text,verdict", "toxic", "Acceptable")
    facts = checker_of(path, "0").last.model.facts
    assert (facts, caplog.text) == ({"backend": "predictions", "predictions": file_sha256(Path(path))}, "")


def test_unacceptable_can_be_for_the_predictions_beside_a_corpus_of_plain_labels():
    sheet = Sheet(["text", "gold"], [["One.", "unacceptable"], ["Two.", "acceptable"]])
    assert [item.gold for item in columns.labelled(sheet, Layout(unacceptable=["0"]))] == ["unacceptable", "acceptable"]
