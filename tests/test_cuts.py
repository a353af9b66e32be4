"""The decision rule, and `calibrate` on a checker that scores each reason."""

import json
import random
from pathlib import Path

import pytest

import fairsay
from fairsay.checkers.decision import ALL, Cut, decide
from fairsay.checkers.heads.whole_text import worst_of
from fairsay.checkers.judgement import Judgement, log_odds, logistic
from fairsay.core.vocabulary import Item
from fairsay.training.capacity import bands_for
from fairsay.training.cuts import fit_cuts
from fairsay.training.labelled import Labelled, Pool
from fairsay.training.thresholds import Target
from tests import tiny
from tests.heads import REASONS, write_head, write_reason_heads
from tests.support import write_corpus

PRESENT = dict.fromkeys(["false", "hateful", "rare"], Cut(threshold=0.5))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"a": 0.85, "b": 0.3}, ("unacceptable", "b", 0.85, None)),
        ({"a": 0.95, "b": 0.1}, ("unacceptable", "a", 0.95, False)),
        ({"a": 0.9, "b": 0.1}, ("acceptable", None, 0.9, True)),
    ],
)
def test_the_reason_furthest_past_its_cut_decides_the_verdict_and_the_review(scores, expected):
    found = decide(scores, {"a": Cut(threshold=0.9, review_between=(0.8, 0.94)), "b": Cut(threshold=0.2)})
    assert (found.verdict, found.reason, found.score, found.review) == expected
    assert found.scores == scores


def test_one_score_for_everything_gives_no_reason():
    found = decide({ALL: 0.7}, {ALL: Cut(threshold=0.5)})
    assert (found.verdict, found.reason, found.scores) == ("unacceptable", None, None)


def drawn(count, seed, names_reasons=True):
    """Items with their scores. `hateful` is too eager and `false` too shy, and nothing is ever `rare`."""
    chance = random.Random(seed)
    for number in range(count):
        fault = [None, "false", None, "hateful"][number % 4]
        centres = {"false": -5, "hateful": 0, "rare": -5}
        scores = {name: logistic(chance.gauss(centre + 3 * (name == fault), 1)) for name, centre in centres.items()}
        labels = {fault: "unacceptable"} if fault and names_reasons else None
        yield Item(f"{seed} {number}", "unacceptable" if fault else "acceptable", reason_labels=labels), scores


def fitted(target, examples):
    items, scores = zip(*examples, strict=True)
    margins = [{name: log_odds(score) for name, score in each.items()} for each in scores]
    return fit_cuts(Pool([Labelled(item, "own", False) for item in items]), margins, PRESENT, target)


@pytest.mark.parametrize("names_reasons", [True, False])
def test_the_reasons_together_meet_the_target_on_new_items(names_reasons):
    cuts, figures = fitted(Target(false_positive_rate=0.05, review=0.2), drawn(800, 0, names_reasons))
    judged = [(item.gold, decide(scores, cuts)) for item, scores in drawn(2000, 1)]
    false_alarms = sum(gold == "acceptable" != found.verdict for gold, found in judged) / 1000
    assert false_alarms == pytest.approx(0.05, abs=0.025)
    assert sum(found.review for _, found in judged) / 2000 == pytest.approx(0.2, abs=0.05)
    accuracy = sum(gold == found.verdict for gold, found in judged) / 2000
    assert figures[0]["share_low"] - 0.02 < accuracy < figures[0]["share_high"] + 0.02


def test_each_reason_gets_a_threshold_of_its_own_and_one_without_labels_still_flags():
    cuts, _ = fitted(Target(), drawn(400, 0))
    assert cuts["false"].threshold < 0.1 < 0.7 < cuts["hateful"].threshold
    assert decide({"false": 0.01, "hateful": 0.5, "rare": 0.99}, cuts).reason == "rare"


def test_a_threshold_is_not_lowered_for_a_reason_that_no_text_has():
    shy = [(item, scores | {"hateful": scores["hateful"] / 100}) for item, scores in drawn(400, 0)]
    cuts, _ = fitted(Target(false_positive_rate=0.3), shy)
    assert (cuts["false"].threshold < 0.1, cuts["rare"].threshold) == (True, 0.5)


def test_labels_that_point_the_other_way_are_refused():
    flipped = [(item, {name: 1 - score for name, score in scores.items()}) for item, scores in drawn(200, 0)]
    with pytest.raises(fairsay.UsageError, match="which way"):
        fitted(Target(), flipped)


def test_a_calibrated_file_keeps_its_weights_its_reasons_and_every_kind_of_text(app):
    checker = write_reason_heads(tiny.language_model("tiny"))
    results = fairsay.check(
        [f"Text {number}{'!' * (number % 7)}" for number in range(60)], checker=checker, explain="none"
    )
    ranked = sorted(results, key=lambda result: result.score)
    rows = [
        {"text": each.text, "gold": ("acceptable", "unacceptable")[place >= 30]} for place, each in enumerate(ranked)
    ]
    said = app("calibrate", "--checker", checker, "--corpus", write_corpus(rows), "--split=all", "--out=mine.json").err
    assert "flagged as hateful above" in said
    before, after = (json.loads(Path(name).read_text())["reasons"] for name in (checker, "mine.json"))
    assert [after[reason]["weights"] for reason in REASONS] == [before[reason]["weights"] for reason in REASONS]
    assert after["unsupported"] == before["unsupported"]  # No item had a source.
    with fairsay.load("mine.json") as mine:
        first, last = mine.check([ranked[0].text, ranked[-1].text])
        assert (first.verdict, last.verdict, last.reason in REASONS) == ("acceptable", "unacceptable", True)
        assert "unsupported" in mine.check("At nine.", document="We open at nine.").scores


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ({"offensive": 0.99, "hateful": 0.6, "stereotype": 0.9}, "hateful"),
        ({"offensive": 0.6, "hateful": 0.4, "false": 0.99}, "offensive"),
        ({"spam": 0.7, "advert": 0.8, "hateful": 0.1}, "advert"),
    ],
)
def test_the_reason_is_the_gravest_past_its_threshold_in_one_text_and_across_its_spans(scores, reason):
    cuts = dict.fromkeys(scores, Cut(threshold=0.5))
    spans = [decide(dict.fromkeys(scores, 0.1) | {name: score}, cuts) for name, score in scores.items()]
    assert decide(scores, cuts).reason == worst_of(spans).reason == reason


def test_a_band_holds_the_share_for_review_of_all_reasons_together_with_the_texts_that_have_no_verdict():
    judged = [decide(scores, PRESENT) for _, scores in drawn(950, 0)] + [Judgement("inconclusive")] * 50
    cuts, figures = bands_for(judged, PRESENT, 0.15)
    assert sum(decide(scores, cuts).review for _, scores in drawn(950, 0)) == 100
    assert figures[-1]["share"] == 0.15
    assert sum(decide(scores, cuts).review for _, scores in drawn(4000, 1)) / 4000 == pytest.approx(0.105, abs=0.03)
    with pytest.raises(fairsay.UsageError, match=r"5\.0% of these texts get no verdict"):
        bands_for(judged, PRESENT, 0.04)


@pytest.mark.parametrize("write", [write_head, write_reason_heads])
def test_texts_without_labels_set_the_band_and_change_no_verdict(app, write):
    texts = [f"Text {number}{'!' * (number % 7)}" for number in range(60)]
    Path("texts.txt").write_text("\n".join(texts))
    calibrate = ["calibrate", "--checker", write(tiny.language_model("tiny")), "--corpus=texts.txt", "--out=mine.json"]
    assert "--label-column" in app(*calibrate, status=2).err
    assert "have no labels" in app(*calibrate, "--review=0.1").err
    before, after = (fairsay.check(texts, checker=name, explain="none") for name in (calibrate[2], "mine.json"))
    assert [(each.verdict, each.score) for each in after] == [(each.verdict, each.score) for each in before]
    assert sum(each.review for each in after) == 6
