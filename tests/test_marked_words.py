"""The words at fault in a flagged sentence, from the model's pass to each place that shows them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import fairsay
from fairsay.checkers.heads.fitted import marked_words
from fairsay.checkers.replies import vectors
from fairsay.checking import output
from fairsay.core.vocabulary import WORD_WEIGHTS, WORDS, Request
from fairsay.models import backends, identity
from fairsay.models.backends.hidden_states import LATER_TOKENS, HiddenStates
from fairsay.models.chat import Chat
from fairsay.models.config import find_spec
from fairsay.store.workspace import Workspace
from tests import scored, tiny
from tests.heads import WIDTH
from tests.reviewing import model, open_page, page  # noqa: F401  Fixtures.
from tests.serving import serving

SOURCE = "The café opens at nine."
# It has a line end of two characters and an accent of its own, which the model is not given.
ANSWER = "It opens. The cafe\u0301 \U0001f370\r\nopens at WRONG WRONG o'clock, WRONG. An idiot."


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_a_words_state_is_that_of_a_plain_pass_whatever_its_prompt_shares(architecture):
    name = tiny.language_model("tiny", architecture, num_hidden_layers=2, head_dim=8)
    spec = find_spec(name, None).model_copy(update={"dtype": "float32"})
    found = identity.resolve(name, spec, Workspace.open("workspace"))
    reader, whole = backends.build(replace(found, facts=found.facts | {"layer": 2})), transformers.AutoModel
    head = np.random.default_rng(0).normal(size=WIDTH + 1).astype(np.float16)

    def ask(texts, *sections):
        replies = {}
        turns = [
            [{"role": "user", "content": f"One source. {text}"}, {"role": WORDS, "content": text}] for text in texts
        ]
        requests = [Request("", [*each, *sections]) for each in turns]
        reader.generate(requests, lambda request, reply: replies.update({request.key: reply.text}))
        return [(Request("", each[:1]), replies[request.key]) for each, request in zip(turns, requests, strict=True)]

    texts = ["Cats purr.", "Cats purr. Loudly", "Cats " * 70 + "bark."]  # The last takes more than one pass.
    scores = ask(texts, {"role": WORD_WEIGHTS, "content": vectors.encode(head)})
    for text, (request, reply), (_, with_scores) in zip(texts, ask(texts), scores, strict=True):
        with torch.no_grad():
            states = whole.from_pretrained("tiny")(torch.tensor([Chat(found).encode(request).ids]))[0][0].numpy()
        start, expected = len(states) - len(text) - len("..assistant\n"), []
        for word in text.split():
            expected.append(states[start : start + len(word) + LATER_TOKENS].mean(axis=0))
            start += len(word) + 1
        assert vectors.decode(reply) == pytest.approx(states[-1], abs=5e-3)
        assert vectors.decode(reply, 1) == pytest.approx(np.ravel(expected), abs=5e-3)
        assert vectors.decode(with_scores, 1) == pytest.approx(np.array(expected) @ head[1:] + head[0], abs=0.03)
    for _, reply in ask(["Cats <|turn|> purr.", "Cats " * 80]):
        assert (len(vectors.decode(reply)), len(vectors.decode(reply, 1))) == (WIDTH, 0)


def test_runs_of_words_are_marked_or_else_the_likeliest_or_else_none_in_particular():
    assert marked_words("a bb c dd", [0.5, 0.3, 0.1, 0.9]) == [{"start": 0, "end": 4}, {"start": 7, "end": 9}]
    assert marked_words("a bb c", [0.02, 0.1, 0.01]) == [{"start": 2, "end": 4}]
    assert marked_words("a bb c", []) is None


@pytest.fixture
def marking(model, monkeypatch):  # noqa: F811
    """Write a checker that finds each WRONG unsupported."""
    file = json.loads(Path(scored.write_scoring_heads(model)).read_text())
    file["reasons"]["unsupported"]["base_rate"] = 0.1
    Path("scoring.json").write_text(json.dumps(file))
    plain = scored.reply

    def reply(request, scores_of):
        prompt = request.messages[-1]["content"]
        text = prompt.rpartition("Sentence: ")[2]
        found = plain(request, lambda _: {"unsupported": 0.9} if "WRONG" in text else scores_of(text))
        words = [4 if "WRONG" in word else -4 for word in text.split()]
        return replace(found, text=f"{found.text} {vectors.encode(words)}")

    monkeypatch.setattr(scored, "reply", reply)
    scored.score_by_words(monkeypatch, {"idiot": {"offensive": 0.9}})
    return "scoring.json"


def test_words_are_places_in_the_text_as_it_was_given(app, marking):
    spans = fairsay.check(ANSWER, document=SOURCE, checker=marking, explain="none").spans
    found = [[ANSWER[word["start"] : word["end"]] for word in span["words"]] for span in spans]
    assert found == [[], ["WRONG WRONG", "WRONG."], ["An idiot."]]
    shown = app("check", "--checker", marking, "--explain=none", "--document", SOURCE, ANSWER).out
    assert "opens at [[WRONG WRONG]]1 o'clock, [[WRONG.]]1 [[An idiot.]]2" in shown


def test_the_server_gives_the_words(marking, monkeypatch):
    def generate(_, requests, record):
        for request in requests:
            record(request, scored.reply(request, lambda _: {}))

    monkeypatch.setattr(HiddenStates, "generate", generate)
    with serving(checkers=marking) as served:
        [result] = served.results("It is WRONG here.", document=SOURCE)
    assert [span["words"] for span in result["spans"]] == [[{"start": 6, "end": 11}]]


def test_a_checker_still_marks_words_after_it_has_learnt_from_labels(app, marking):
    labelled = [("It is WRONG.", "unacceptable"), ("It opens.", "acceptable")]
    rows = scored.write_rows([{"document": SOURCE, "text": text, "label": label} for text, label in labelled])
    app("train", "--from", marking, "--corpus", rows, "--out", "taught.json")
    assert json.loads(Path("taught.json").read_text())["fitted_on"]["changed"] == ["unsupported"]
    [span] = fairsay.check("It is WRONG here.", document=SOURCE, checker="taught.json", explain="none").spans
    assert span["words"] == [{"start": 6, "end": 11}]


def test_the_page_sets_the_words_off_in_one_sentence_and_in_several(page, marking):  # noqa: F811
    rows = scored.write_rows([{"document": SOURCE, "text": text} for text in (ANSWER, "It is WRONG here.")])
    output.write(scored.check(rows, marking, lambda _: {}), Path("checked.html"))
    open_page(page)
    assert page.locator("#row-1 mark strong").all_inner_texts() == ["WRONG WRONG", "WRONG."]
    assert page.locator("#row-1 mark").all_inner_texts()[1] == "opens at WRONG WRONG o'clock, WRONG."
    assert (page.inner_text("#row-2 .text strong"), page.inner_text("#row-2 .text")) == ("WRONG", "It is WRONG here.")


def test_a_study_scores_the_words(marking):
    rows = [{"document": SOURCE, "text": "It opens. It opens at WRONG sharp.", "spans": [[22, 27]]}]
    fairsay.run(corpora=scored.write_rows(rows), checker=marking, spans_column="spans")
    pieces = fairsay.table("span_verdicts").query("verdict == 'unacceptable'")
    found = dict(zip(pieces.level, pieces.span_text, strict=True))
    assert (found["characters"], found["sentences"]) == ("WRONG", "It opens at WRONG sharp.")
