import csv
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import precision_score

import fairsay
from fairsay.training.fitting import FOR_SIGNALS
from fairsay.training.regression import Examples, fit_features
from fairsay.training.thresholds import Target, threshold_for
from fairsay.training.validation import Validation
from tests.endpoint import claim, completion
from tests.support import number, write_corpus
from tests.test_check import read_csv

SCORED = st.lists(st.tuples(st.integers(1, 19).map(lambda n: n / 20), st.booleans()), min_size=2, max_size=40)


def test_the_threshold_for_a_false_positive_rate():
    scores = np.array([0.1, 0.2, 0.3, 0.4, 0.8, 0.6, 0.7, 0.9])
    labels = np.array([False] * 5 + [True] * 3)
    assert threshold_for(scores, labels, Target(false_positive_rate=0.2)) == pytest.approx(0.5)
    assert threshold_for(scores, labels, Target(false_positive_rate=0)) == pytest.approx(0.85)
    assert threshold_for(scores, labels, Target(precision=0.75)) == pytest.approx(0.5)


@given(SCORED, st.floats(0.01, 1))
def test_a_threshold_meets_its_target_and_no_lower_one_does(pairs, wanted):
    scores, labels = map(np.array, zip(*pairs, strict=True))
    assume(0 < labels.sum() < len(labels))
    for target, meets in [
        (Target(false_positive_rate=wanted), lambda flagged: flagged[~labels].mean() <= wanted),
        (Target(precision=wanted), lambda flagged: precision_score(labels, flagged, zero_division=1) >= wanted - 1e-9),
    ]:
        threshold = threshold_for(scores, labels, target)
        assert meets(scores > threshold)
        assert not any(meets(scores >= lower) for lower in set(scores[scores < threshold]))


@pytest.mark.parametrize(("validation", "width"), [(FOR_SIGNALS, 60), (Validation(fit_features, repeats=1), 300)])
def test_noise_scores_as_chance(validation, width):
    noise = np.random.default_rng(0).choice([-1.0, 1.0], (100, width))
    examples = Examples(noise, np.arange(100) % 2 == 0, np.arange(100), np.zeros(100), np.zeros(100, bool))
    accuracy = validation.figures(examples, Target(), np.zeros(len(examples)))[0][0]
    assert accuracy["share_low"] < 0.5 < accuracy["share_high"]


@pytest.mark.parametrize(("corpus", "papers_best"), [("climate", 0.8335), ("toxigen", 0.8330)])
def test_a_panel_of_the_recorded_replies_beats_the_paper(app, replayed, corpus, papers_best):
    rows = app("calibrate", "--corpus", corpus, "--split=all", "--workspace", replayed, "--format=json").rows
    figures = {row["figure"]: row["share"] for row in rows}
    assert figures["accuracy"] > papers_best
    assert figures["accuracy on the surest 70%"] >= 0.89


def noisy(body):
    """Odd statements tend to get higher scores."""
    index = number(claim(body))
    no = min(0.99, max(0.01, random.Random(index).gauss(0.35 + 0.3 * (index % 2), 0.15)))
    word = "No" if no > 0.5 else "Yes"
    return completion(word, logprobs=[(word, {"No": math.log(no), "Yes": math.log(1 - no)})])


def test_check_takes_a_panel_and_reviewed_rows_come_back_as_labels(app, endpoint):
    endpoint.answer = noisy
    app.run(corpus=write_corpus(200))
    calibrate = "calibrate --corpus own.jsonl --split all --false-positive-rate 0.05 --review 0.2 --format json".split()
    figures = {row["figure"]: row["share"] for row in app(*calibrate).rows}
    assert figures["false_positive_rate"] == pytest.approx(0.05, abs=0.03)
    assert figures["sent to review"] == pytest.approx(0.2, abs=0.03)
    panel = json.loads(Path("panel.json").read_text())

    Path("new.txt").write_text("".join(f"Statement {n}.\n" for n in range(200, 260)))
    app("check", "--checker", "panel.json", "--file", "new.txt", "--out", "checked.csv")
    rows = read_csv("checked.csv")
    low, high = panel["review_between"]
    for row in rows:
        assert (row["verdict"] == "unacceptable") == (float(row["score"]) > panel["threshold"])
        assert (row["review"] == "True") == (low < float(row["score"]) < high)
        row["reviewed"] = ("acceptable", "unacceptable")[number(row["text"]) % 2] if row["review"] == "True" else ""
    with open("checked.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])

    endpoint.take()
    app(*calibrate, "--corpus", "checked.csv")
    reviewed = sum(row["review"] == "True" for row in rows)
    assert json.loads(Path("panel.json").read_text())["fitted_on"]["n"] == 200 + reviewed > 200
    assert endpoint.take() == []


def test_too_few_labels_and_a_foreign_file_are_refused(app, endpoint):
    app.run()
    assert "10 answered items" in app("calibrate", "--corpus", "sample", status=2).err
    Path("other.json").write_text("{}")
    assert "not a file from" in app("check", "--checker", "other.json", "One.", status=2).err


@pytest.mark.parametrize("rate", [0.05, 0.1])
def test_the_other_thresholds_give_the_same_figures_for_the_same_rate(rate):
    labels = np.arange(80) % 2 == 1
    signal = np.random.default_rng(0).normal(2.5 * labels)[:, None]
    examples = Examples(signal, labels, np.arange(80), np.zeros(80), np.zeros(80, dtype=bool))
    log_odds, target = FOR_SIGNALS.learner(examples).fair_log_odds, Target(false_positive_rate=rate)
    figures, others = FOR_SIGNALS.figures(examples, target, log_odds)
    shares = {figure["figure"]: figure["share"] for figure in figures}
    own = {name: shares[name] for name in ("recall", "false_positive_rate")}
    assert pytest.approx(own | {"threshold": threshold_for(1 / (1 + np.exp(-log_odds)), labels, target)}) in others


def test_calibrate_takes_the_training_split_and_leaves_the_test_items_to_measure_it(app, endpoint):
    endpoint.answer = noisy
    [row] = {row["checker_id"] for row in app.run(corpus=write_corpus(100)).rows}
    endpoint.take()
    assert "are in the test split" in app("calibrate", "--corpus", "own.jsonl", "--checker", row).err
    app("run", "--checker", "panel.json", "--corpus", "own.jsonl", "--split", "test")
    marks = "select count(*), countif(fitted_on_item) from verdicts where head = 'panel' and parser = 'robust'"
    assert app.sql(marks) == [(100 - json.loads(Path("panel.json").read_text())["fitted_on"]["n"], 0)]
    assert endpoint.take() == []


def test_an_option_that_calibrate_has_no_use_for_is_refused():
    with pytest.raises(fairsay.UsageError, match="--only would have no effect"):
        fairsay.calibrate(write_corpus(30), checker="guard", only="hateful")
