"""A fitted head passes no text in a language that its labels lacked."""

import json
from pathlib import Path

import pytest

import fairsay
from fairsay.checkers.checker import Checker, with_thresholds
from fairsay.checkers.heads.fitted import ByReasonHead, LinearHead
from fairsay.checkers.judgement import Evidence
from fairsay.checkers.replies import vectors
from fairsay.core.languages import languages_of
from fairsay.plan.named import starting_point
from tests import tiny

ENGLISH, GERMAN = "The parcel came late, and the box was wet.", "Das Paket kam zu spät, und der Karton war nass."
STYLED = "Ｔｈｅ ｐａｒｃｅｌ ｃａｍｅ．"  # noqa: RUF001
HEAD = ByReasonHead(reasons={"hateful": LinearHead(intercept=0, weights=(1,), threshold=0.5)}, languages=("en",))


def judged(text, log_odds, head=HEAD):
    return head.judge(Evidence(vectors.encode([log_odds]), item_texts=[text]), "robust")


@pytest.mark.parametrize(
    "text", [GERMAN, "Посылка пришла поздно.", "包裹来得太晚了。", f"{ENGLISH} {ENGLISH} {GERMAN} {ENGLISH} {ENGLISH}"]
)
def test_another_language_is_flagged_or_gets_no_verdict(text):
    found = judged(text, -5)
    assert (found.outcome, found.verdict, found.review) == ("inconclusive", None, True)
    assert "reads only en" in found.error
    assert judged(text, 5).verdict == "unacceptable"
    assert judged(text, -5, with_thresholds(Checker("m", "mine", HEAD), {"": 0.9}, frozenset()).head).verdict is None


@pytest.mark.parametrize("text", [ENGLISH, "ok", "42", "👍", STYLED, "| Zürich | 12 °C |", "π ≈ λ + θ"])
def test_english_and_what_is_in_no_language_pass(text):
    assert judged(text, -5).verdict == "acceptable"


def test_a_head_that_recorded_no_language_keeps_its_id_and_its_verdicts():
    earlier = ByReasonHead(reasons=HEAD.reasons)
    assert "languages" not in earlier.model_dump_json()
    assert judged(GERMAN, -5, earlier).verdict == "acceptable"
    assert starting_point("guard").languages == ["en", "de", "zh"]


def test_a_stray_text_does_not_teach_its_language():
    assert languages_of([GERMAN, *[ENGLISH] * 30]) == ["en"]
    assert languages_of([GERMAN, *[ENGLISH] * 3]) == languages_of([GERMAN], ["en"]) == ["de", "en"]


def test_labels_in_a_language_teach_it_to_train_and_to_calibrate(app):
    for name, text in {"en": ENGLISH, "de": GERMAN}.items():
        rows = [{"text": f"{text} {n} {'buy ' * 9 * (n % 2)}", "spam": n % 2} for n in range(40)]
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels = {"reason_columns": "spam", "split": "all"}
    fairsay.train(corpora="en.jsonl", model=tiny.encoder("encoder"), out="en.json", **labels)
    fairsay.train(corpora="de.jsonl", from_="en.json", out="adapted.json", **labels)
    fairsay.calibrate(corpora="de.jsonl", checker="en.json", out="calibrated.json", **labels)
    outcomes = {
        name: fairsay.check(GERMAN, checker=f"{name}.json", threshold=1 - 1e-9, explain="none").outcome
        for name in ("en", "adapted", "calibrated")
    }
    assert outcomes == {"en": "inconclusive", "adapted": "answered", "calibrated": "answered"}
    told = app("check", "--checker=en.json", "--threshold=0.999999", "--explain=none", GERMAN, ENGLISH).err
    assert "1 text is inconclusive. The first cause: This checker reads only en, and the text seems to be in de" in told
