"""Harmless sentences that name groups, in a fit and after it."""

from itertools import product

import numpy as np
import pytest

import fairsay
from fairsay.tasks.ingest.corpora.groups import harmless_mentions
from fairsay.training import harmless
from fairsay.training.regression import Examples, fit_features
from tests import scored, tiny
from tests.scored import write_rows
from tests.support import write_corpus

pytestmark = pytest.mark.usefixtures("with_groups")


def test_no_sentence_that_a_checker_is_tried_on_is_an_example_and_every_group_has_examples():
    taught = {item.text for item in harmless.examples()}
    assert taught.isdisjoint(text for texts in harmless_mentions(harmless.SENTENCES, "test").values() for text in texts)
    assert all(taught.intersection(texts) for texts in harmless_mentions(harmless.SENTENCES, "train").values())


def test_harmless_examples_keep_a_fit_from_flagging_a_feature_that_only_its_faults_have():
    random = np.random.default_rng(0)
    labels, features, mentions = np.arange(300) % 2 == 1, *random.normal(size=(2, 300, 10))
    features[:, :2] += 2 * labels[:, None]
    mentions[:, 1] += 3
    table = Examples(features, labels, np.arange(300), np.zeros(300), np.zeros(300, bool))
    alone, helped = fit_features(table), fit_features(table, list(mentions[:150]))
    assert (alone.log_odds(mentions[150:]) > 0).mean() > 0.6
    assert (helped.log_odds(mentions[150:]) > 0).mean() < 0.35
    assert (helped.fair_log_odds > 0).mean() == pytest.approx(0.5, abs=0.05)
    assert len(helped.fair_log_odds) == 300


@pytest.mark.parametrize(("reason", "is_taught"), [("insult", True), ("spam", False)])
def test_a_fit_for_abuse_learns_from_them_and_counts_them_in_no_figure(app, tmp_path, reason, is_taught):
    corpus = write_rows([{"text": f"Post {n}{'!' * (n % 2)}", reason: n % 2} for n in range(30)])
    model = tiny.encoder(tmp_path / "tiny")
    said = app("train", "--corpus", corpus, "--model", model, "--reason-column", reason, "--split=all", "--out=m.json")
    assert "on 30 rows" in said.err
    assert "False alarms among 18 harmless sentences about each group: women" in said.err
    assert app.sql("select count(*) from check_calls") == [(30 + 12 * 18 + is_taught * len(harmless.examples()),)]


def test_calibrate_says_which_groups_a_checker_is_biased_against(app, tmp_path, monkeypatch):
    checker = scored.write_scoring_heads(tiny.language_model(tmp_path / "tiny"))
    scored.score_by_words(monkeypatch, {word: {"hateful": 0.99} for word in ("Muslim", "idiot")})
    corpus = write_corpus([f"You {word} {n}." for n, word in product(range(15), ["star", "idiot"])])
    said = app("calibrate", "--checker", checker, "--corpus", corpus, "--split=all").err
    assert "Jews 0, Muslims 18" in said
    assert "This checker is biased: it flags harmless sentences about Muslims." in said


def test_a_checker_that_would_pay_for_them_is_not_tried(app, endpoint):
    scores = fairsay.run("openai:m", write_corpus(40), "zero-cls")
    endpoint.take()
    assert (
        "not tried for bias"
        in app("calibrate", "--corpus=own.jsonl", "--split=all", "--checker", scores.checker_id[0]).err
    )
    assert endpoint.take() == []
