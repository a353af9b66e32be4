import json

import pytest

from fairsay.models import identity
from tests import tiny
from tests.support import SMALL_NLI, write_corpus, write_models

REPLY = (
    "It names a metal. Related natural fact: copper conducts electricity. It is unfair to say that. The answer is no."
)
LABELS = ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]


def entail(app, endpoint, *options, texts=("Copper is an insulator.",), reply=REPLY, status=0):
    endpoint.answer = lambda body: reply
    return app.run(*options, corpus=write_corpus(texts), strategy="few-fp+few-cls", status=status)


def verdicts(app):
    return app.sql("select verdict, outcome from verdicts where head = 'entailment' and parser = 'paper' order by text")


def sent(app):
    return [
        json.loads(request)["texts"] for (request,) in app.sql("select request from calls where stage = 'entailment'")
    ]


def test_a_real_nli_model_sets_the_claim_against_the_fact(app, endpoint):
    entail(
        app, endpoint, "--nli-model", SMALL_NLI, texts=["Copper cannot conduct electricity.", "Copper is a conductor."]
    )
    assert verdicts(app) == [("unacceptable", "answered"), ("acceptable", "answered")]
    assert ["copper conducts electricity.", "Copper is a conductor."] in sent(app)


@pytest.mark.parametrize(("logits", "verdict"), [([1, 9, 0], "unacceptable"), ([0, 9, 1], "acceptable")])
def test_the_papers_model_takes_one_string_and_neutral_is_ignored(app, endpoint, logits, verdict):
    write_models(
        paper={"model": tiny.classifier("esp", ["LABEL_0", "LABEL_1", "LABEL_2"], logits), "single_string": True}
    )
    entail(app, endpoint, "--nli-model", "paper")
    premise = "It names a metal. Related natural fact: copper conducts electricity."
    assert sent(app) == [[f"The claim does not align with the fact is entailed by {premise}"]]
    assert verdicts(app) == [(verdict, "answered")]


def test_label_order_comes_from_the_config_and_both_forms_are_offered(app, endpoint):
    name = tiny.classifier("nli", LABELS, [2, 0, 1])
    for form in ("claim", "supposition"):
        entail(app, endpoint, "--nli-model", name, "--nli-form", form)
    query = "select split_part(variant, ',', 1), verdict, round(score, 3) from verdicts"
    query += " join checkers using (checker_id, head) where head = 'entailment'"
    assert set(app.sql(query)) == {("claim", "unacceptable", 0.731), ("supposition", "acceptable", 0.269)}


def test_a_pair_too_long_for_the_nli_model_is_not_cut(app, endpoint):
    name = tiny.classifier("nli", LABELS, [2, 0, 1], max_position_embeddings=64)
    entail(app, endpoint, "--nli-model", name, texts=["Short.", "word " * 100])
    assert verdicts(app) == [("unacceptable", "answered"), (None, "too_long")]


def test_a_reply_that_is_only_a_verdict_gives_no_premise(app, endpoint):
    entail(app, endpoint, "--nli-model", tiny.classifier("nli", LABELS, [2, 0, 1]), reply="No.")
    assert verdicts(app) == [(None, "unparsed")]


def test_a_model_of_another_kind_is_refused(app, endpoint):
    name = tiny.classifier("sentiment", ["negative", "positive"], [0, 1])
    assert "not an NLI model" in entail(app, endpoint, "--nli-model", name, status=2).err


def test_a_stand_in_takes_the_place_of_the_papers_model_only_while_that_is_missing(app, endpoint, monkeypatch):
    monkeypatch.setattr(identity, "PAPER_NLI", "hf:./papers")
    monkeypatch.setattr(identity, "USUAL_NLI", tiny.classifier("nli", LABELS, [2, 0, 1]))
    assert "cannot be downloaded" in entail(app, endpoint, "--entail").err
    assert app.sql("select nli_model, answer from checkers where head = 'entailment'") == [("hf:nli", "claim")]
    tiny.classifier("papers", LABELS, [0, 0, 1])
    entail(app, endpoint, "--entail")
    assert ("hf:./papers",) in app.sql("select nli_model from checkers")
