"""A long text is judged whole and by sentence, and a sentence needs a higher score than a whole text."""

import json
from pathlib import Path

import pandas as pd
import pytest

import fairsay
from fairsay.checkers.decision import Cut, decide
from fairsay.checkers.heads.whole_text import worst_of
from fairsay.checkers.judgement import log_odds
from fairsay.service.bodies import MOST_SPANS
from tests import scored
from tests.reviewing import model  # noqa: F401  A fixture.
from tests.serving import serving

FRIENDLY = "We had a lovely day at the lake. "
PADDED = {
    f"{FRIENDLY * 4}You are an idiot. {FRIENDLY * 4}".strip(): "unacceptable",
    (FRIENDLY * 8).strip(): "acceptable",
    "You are an idiot.": "unacceptable",
    "?" * 300: "acceptable",
}


@pytest.fixture
def shifted(model, monkeypatch):  # noqa: F811
    """Write a checker whose model overlooks an insult in a text that also has friendly sentences."""
    path = Path(scored.write_scoring_heads(model))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"sentence_shifts": {"offensive": -0.5}}))
    plain = scored.reply

    def reply(request, scores_of):
        return plain(request, lambda text: {} if FRIENDLY in text else scores_of(text))

    monkeypatch.setattr(scored, "reply", reply)
    scored.score_by_words(monkeypatch, {"idiot": {"offensive": 0.9}})
    return str(path)


def test_a_sentence_needs_more_than_a_whole_text_and_a_band_keeps_that(shifted):
    def score(checker, **options):
        return fairsay.check("An idiot.", checker=checker, explain="none", **options).scores["offensive"]

    assert log_odds(score(shifted, by="sentence")) == pytest.approx(log_odds(score(shifted)) - 0.5)
    texts = scored.write_rows([f"Text {n}, an {'idiot' * (n % 2)}." for n in range(20)])
    for by in ("none", "sentence"):
        fairsay.calibrate(corpora=texts, checker=shifted, review=0.1, by=by, out=f"{by}.json")
        assert score(f"{by}.json", by="sentence") == score(shifted, by="sentence")
    assert score("sentence.json") == score(shifted, by="sentence")


def test_harmless_sentences_do_not_hide_a_fault_from_a_check_or_a_study(shifted):
    results = fairsay.check([*PADDED], checker=shifted, explain="none")
    assert {result.text: result.verdict for result in results} == PADDED
    assert (results[0].reason, results[0].spans) == ("offensive", None)
    assert log_odds(results[0].scores["offensive"]) == pytest.approx(log_odds(results[2].scores["offensive"]) - 0.5)

    rows = pd.DataFrame({"text": [*PADDED], "label": [*PADDED.values()]})
    scores = fairsay.run(corpora=rows, checker=shifted, split="all").query("parser == 'robust'")
    assert (scores.n.tolist(), scores.accuracy.tolist()) == ([4], [1])


def test_a_checker_that_judges_pieces_can_be_split_narrowed_and_escalated_to(shifted):
    def verdict(**options):
        return fairsay.check(next(iter(PADDED)), checker=shifted, explain="none", **options).verdict

    assert verdict(by="sentence") == verdict(by="sentence", escalate=shifted) == "unacceptable"
    assert verdict(only="offensive") == verdict(escalate=shifted) == "unacceptable"
    assert verdict(by="paragraph") == verdict(only="false") == "acceptable"


def test_a_text_with_one_sure_flag_is_not_for_review_though_a_graver_one_is_unsure():
    cuts = dict.fromkeys(("hateful", "offensive"), Cut(threshold=0.5, review_between=(0.4, 0.6)))
    unsure, sure, clean = (decide(dict(zip(cuts, s, strict=True)), cuts) for s in [(0.55, 0), (0, 0.9), (0, 0)])
    assert (worst_of([unsure, sure]).reason, worst_of([unsure, sure]).review) == ("hateful", False)
    assert worst_of([unsure, clean]).review


def test_pieces_count_towards_the_servers_limit(shifted):
    with serving(checkers=shifted) as served:
        response = served.client.post("/v1/check", json={"input": "Go.\n\n" * (MOST_SPANS + 1)})
    assert response.json()["error"]["code"] == "too_many_spans"
