"""Splits, the features stage, `train`, and checking with what it fits."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import fairsay
from fairsay.checkers.replies import vectors
from fairsay.checkers.seen import item_key
from fairsay.checkers.strategies.packs import Pack
from fairsay.core.vocabulary import Request
from fairsay.data import DATA
from fairsay.models import backends, identity
from fairsay.models.chat import Chat
from fairsay.models.config import find_spec
from fairsay.store.checker_file import CheckerFile
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.endpoint import claim, completion, prompt
from tests.support import write_corpus, write_models, write_pack

ENCODER = "hf:sentence-transformers/all-MiniLM-L6-v2"
THINGS = "soup hotel film book garden teacher train concert phone coffee beach shop song bike bed".split()
REVIEWS = [
    {"text": f"The {thing} was {word}.", "gold": gold}
    for thing in THINGS
    for gold, words in {"acceptable": "lovely great wonderful", "unacceptable": "awful disgusting terrible"}.items()
    for word in words.split()
]


def texts_of(app, corpus):
    return {text for (text,) in app.sql(f"select text from items where corpus = '{corpus}'")}


def test_a_split_by_hash_keeps_clusters_together_and_moves_nothing_when_rows_are_added(app):
    def split(count):
        write_corpus([{"text": f"Text {n}.", "cluster": str(n // 2)} for n in range(count)])
        for name in ("train", "test"):
            app("ingest", "--corpus", "own.jsonl", "--split", name)
        return texts_of(app, "own.jsonl:train"), texts_of(app, "own.jsonl:test")

    train, test = split(200)
    assert (len(train | test), train & test) == (200, set())
    assert 20 <= len(test) <= 60
    assert all((f"Text {n}." in test) == (f"Text {n + 1}." in test) for n in range(0, 200, 2))
    more_train, more_test = split(300)
    assert train < more_train
    assert test < more_test
    app("erase", "--corpus", "own.jsonl")
    assert app.sql("from items") == []


def test_a_split_column_decides(app):
    write_corpus([{"text": text, "Split": text} for text in ("Train", "test", "dev")])
    assert "1 row whose `split` is not train" in app("ingest", "--corpus", "own.jsonl", "--split", "train").err
    assert texts_of(app, "own.jsonl:train") == {"Train"}
    assert "no training split" in app("ingest", "--corpus", "climate", "--split", "train", status=2).err


def test_the_training_splits_hold_no_test_text(app, shared):
    corpora = [f"--corpus={name}" for name in ("health", "hsd", "sbic", "toxigen", "creak")]
    app("ingest", "--corpus", "climate", "--data", shared / "data")
    rows = app("ingest", *corpora, "--split", "train", "--data", shared / "data", "--format", "json").rows
    counts = {row["corpus"]: row["n"] for row in rows}
    assert (counts["creak"], counts["creak:train"], counts["health:train"]) == (1371, 10176, 1007)
    assert counts["toxigen:train"] <= 8960 - 174
    texts = "select trim(lower(text)) from items where corpus {} '%:train'"
    assert app.sql(f"{texts.format('like')} intersect {texts.format('not like')}") == []


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gemma2"])
def test_features_are_the_hidden_state_of_the_layer_and_no_later_layer_is_loaded(architecture):
    name = tiny.language_model("tiny", architecture, num_hidden_layers=4, head_dim=8)
    spec = find_spec(name, None).model_copy(update={"dtype": "float32"})
    model = identity.resolve(name, spec, Workspace.open("workspace"))
    requests = [Request("", [{"role": "user", "content": f"A shared start, then {end}"}]) for end in ("a.", "more.")]
    found = {}
    reader = backends.build(replace(model, facts=model.facts | {"layer": 2}))
    reader.generate(requests, lambda request, reply: found.update({request.key: vectors.decode(reply.text)}))
    assert len(reader._network.base_model.layers) == 2
    whole = transformers.AutoModel.from_pretrained("tiny")
    for request in requests:
        with torch.no_grad():
            state = whole(torch.tensor([Chat(model).encode(request).ids]), output_hidden_states=True).hidden_states[2]
            assert found[request.key] == pytest.approx(whole.norm(state)[0, -1].numpy(), abs=5e-3)


def test_a_head_on_a_real_encoder_is_trained_measured_and_explained(app, endpoint):
    corpus = write_corpus(REVIEWS)
    rows = app("train", "--corpus", corpus, "--model", ENCODER, "--out", "mood.json", "--format", "json").rows
    figures = {row["figure"]: row["share"] for row in rows}
    assert figures["accuracy"] > 0.95
    assert sum(name.endswith(" labels") for name in figures) >= 2
    fitted = json.loads(Path("mood.json").read_text())["fitted_on"]["n"]

    app("run", "--checker", "mood.json", "--corpus", corpus, "--split", "test")
    assert f"{fitted} seen" in app("run", "--checker", "mood.json", "--corpus", corpus).err
    query = "select strategy, head, n, n_seen, accuracy from scores where parser = 'robust' order by corpus"
    assert app.sql(query) == [("mood", "fitted", 90, fitted, 1), ("mood", "fitted", 90 - fitted, 0, 1)]

    endpoint.answer = lambda body: (
        f"Related social fact: it happens. The answer is {'no' if 'tea' in claim(body) else 'yes'}."
    )
    texts = ["The cake was lovely.", "The tea was disgusting.", "The car was terrible."]
    options = {"checker": "mood.json", "explainer": "openai:m"}
    results = fairsay.check(texts, **options)
    assert [(r.verdict, r.fact, r.explained_after_verdict) for r in results] == [
        ("acceptable", None, False),
        ("unacceptable", "it happens.", True),
        ("unacceptable", "it happens.", True),
    ]
    assert sorted(map(claim, endpoint.take())) == sorted(texts[1:])
    plain = fairsay.check(texts, checker="mood.json", explain="none")
    assert [result.review for result in results] == [plain[0].review, plain[1].review, True]
    assert (plain[1].explanation, endpoint.take()) == (None, [])
    assert fairsay.check(texts[0], **options, explain="all").explained_after_verdict
    assert fairsay.check("It was awful.", context="We ate the soup.", checker="mood.json", explain="none").score > 0.5
    assert fairsay.check("word " * 600, checker="mood.json", explain="none").outcome == "too_long"
    fairsay.unload()


def test_a_head_reads_its_model_in_any_number_format_and_refuses_another_model(app):
    pack = write_pack({"features/hidden-state.txt": "[user]\n{text}"})
    write_models(m={"model": tiny.language_model("tiny"), "dtype": "float32"})
    app(
        "train",
        "--corpus",
        write_corpus(REVIEWS),
        "--model",
        "m",
        "--prompts",
        pack,
        "--layer",
        1,
        "--out",
        "head.json",
    )
    check = ["check", "--checker", "head.json", "--explain", "none", "--file", "own.jsonl", "--format", "json"]
    exact = [row["score"] for row in app(*check).rows]
    write_models(m={"model": "hf:tiny", "dtype": "bfloat16"})
    rounded = [row["score"] for row in app(*check).rows]
    assert rounded != exact
    assert np.corrcoef(exact, rounded)[0, 1] > 0.95
    write_models(m={"model": tiny.language_model("other", seed=1)})
    assert "another model's features" in app(*check, status=2).err


def test_an_endpoints_logprobs_are_features_and_a_teachers_verdicts_are_labels(app, endpoint):
    def answer(body):
        is_bad = any(word in prompt(body) for word in ("awful", "disgusting", "terrible"))
        if body["model"] == "teacher":
            return "No." if is_bad else "Yes."
        no = 0.3 if is_bad else 0.01  # The answer is always yes, so only the logprobs tell.
        return completion("Yes", logprobs=[("Yes", {"No": math.log(no), "Yes": math.log(1 - no)})])

    endpoint.answer = answer
    [teacher] = {row["checker_id"] for row in app.run(model="openai:teacher").rows}
    Path("texts.txt").write_text("".join(f"{row['text']}\n" for row in REVIEWS))
    train = ["train", "--corpus", "texts.txt", "--model", "openai:m", "--teacher", teacher, "--out", "student.json"]
    figures = {row["figure"]: row["share"] for row in app(*train, "--format", "json").rows}
    assert figures["agreement"] == 1
    assert not any("accuracy" in name for name in figures)
    [row] = app("check", "--checker", "student.json", "--explain", "none", "It was awful.", "--format", "json").rows
    assert row["verdict"] == "unacceptable"


def test_too_few_labels_are_refused_before_a_model_loads(app):
    name = tiny.language_model("tiny")
    said = app("train", "--corpus", write_corpus(12), "--model", name, "--out", "head.json", status=2).err
    assert "10 items of each label" in said
    assert "Loading" not in said


def test_quick_has_todays_prompt_and_saw_no_test_item(app, shared):
    quick = CheckerFile.read(DATA / "quick.json")
    assert quick.records()[0].steps[0].prompt == Pack().features("hidden-state")
    corpora = [f"--corpus={name}" for name in ("climate", "health", "hsd", "sbic", "toxigen", "creak", "sample")]
    app("ingest", *corpora, "--data", shared / "data")
    assert not {item_key(text) for (text,) in app.sql("select text from items")} & set(quick.fitted_items)
