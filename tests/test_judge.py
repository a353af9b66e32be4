"""`judge` beside a study, and `fairsay.load`."""

import json
import math
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairsay
from fairsay.checkers.asking import answered
from fairsay.checkers.checker import by_spans, cascade, combine, with_thresholds
from fairsay.checkers.heads.fitted import PanelHead
from fairsay.checkers.judge import judge
from fairsay.checkers.replies import vectors
from fairsay.checking import recorded
from fairsay.core.vocabulary import Item, Reply
from fairsay.plan.choose import choose_checkers
from fairsay.plan.options import RunOptions
from fairsay.plan.wrappers import giving_reasons
from fairsay.store import registry
from fairsay.store.calls.run_jobs import run_jobs
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import stage
from fairsay.tasks.run.stages import run_checkers, without_models
from fairsay.tasks.run.state import Run
from fairsay.tasks.score.judgements import judgements
from tests import tiny
from tests.endpoint import claim, error
from tests.heads import WIDTH, write_head, write_reason_heads
from tests.support import write_models

WORDS = "Owls hunt at night. They are blind. Snow is warm! Copper conducts. Is it so? He said no.".split(". ")
SOURCE = "Owls hunt at night.\n\nCopper conducts heat."


def scripted(seed):
    """Stands for every model. A reply is random, and the same whenever its request is."""

    def reply(request):
        draw = random.Random(f"{seed} {request.key}")
        roles = [message["role"] for message in request.messages]
        if draw.random() < 0.08:
            return Reply(draw.choice(["error", "filtered", "too_long"]))
        if roles == ["premise", "hypothesis"]:
            return Reply("answered", json.dumps({"entailment": draw.random(), "contradiction": draw.random()}))
        if not request.max_tokens:
            return Reply("answered", vectors.encode([draw.gauss(0, 1) for _ in range(WIDTH)]))
        if request.max_tokens < 20:
            return Reply("answered", draw.choice(["false", "hateful", "who knows"]), finish_reason="stop")
        word, chance = draw.choice(["yes", "no", "no", "moot"]), draw.random()
        text = f"It says so. Related natural fact: {draw.random()}. The answer is {word}."
        top = {"yes": math.log(chance), "no": math.log(1 - chance)}
        return Reply("answered", text, None, "stop", [{"offset": len(text) - len(word) - 1, "top": top}])

    return reply


def every_kind_of_checker(workspace):
    def chosen(kind="claim", **options):
        return choose_checkers(RunOptions.of(**options), [kind], workspace)[kind]

    tiny.classifier("nli", ["entailment", "neutral", "contradiction"], [0, 0, 0])
    model = tiny.language_model("tiny")
    voting = chosen(models="openai:m", strategies="few-fp+zero-cls", traces=3)
    entailing = chosen(models="openai:m", nli_model="./nli", traces=2)
    plain, fitted = chosen(models="openai:m"), chosen(checkers=write_head(model))
    weights = {f"{plain.id} robust": 1, f"{plain.id} score": 1, f"{fitted.id} score": 2}
    head = PanelHead(
        intercept=0, threshold=0.5, review_between=(0.3, 0.7), member_ids=(plain.id, fitted.id), weights=weights
    )
    panel = combine("m", "panel", head, [plain, fitted])
    [reasoned] = giving_reasons([cascade(fitted, voting)], RunOptions(reasons=True), workspace, "openai:m")
    guard = write_reason_heads(model)
    return [
        *(voting, entailing, fitted, panel, cascade(panel, entailing), reasoned, by_spans(reasoned, "sentence")),
        with_thresholds(plain, {"": 0.7}, frozenset()),
        chosen(checkers=guard, by="sentence"),
        chosen("document", checkers=guard),
    ]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_study_and_judge_give_the_same_judgements(seed):
    draw, reply, workspace = random.Random(seed), scripted(seed), Workspace.open()
    texts = [". ".join(draw.sample(WORDS, draw.randint(1, 4))) for _ in range(30)]
    extras = [{}, {}, {"question": "Why?"}, {"document": SOURCE, "question": "Why?"}, {"document": ""}]
    stage.store(workspace, "own", "given", [Item(text, **draw.choice(extras)) for text in texts])
    selection, checkers = stage.select(workspace, "own", None), every_kind_of_checker(workspace)

    def generate(requests, record):
        for request in requests:
            record(request, reply(request))

    def calling(workspace, jobs, account, runner, wait_for):
        run_jobs(workspace, jobs, account, lambda model: generate)

    registry.register(workspace, checkers)
    with Run.started(workspace, "run", RunOptions()) as run:
        run_checkers(run, without_models(calling), checkers, [selection])
    assert run.problems == []
    verdicts = set()
    for checker in checkers:
        items = {name: item for name, item in read_items(selection).items() if item.kind == checker.kind}
        judged = answered(
            judge(checker, list(items.values())), lambda _, asked: {each.key: reply(each) for each in asked}
        )
        in_memory = {name: found.by_parser for name, found in zip(items, judged, strict=True)}
        assert dict(judgements(workspace, checker.id, selection)) == in_memory, checker.strategy
        verdicts |= {(found["robust"].verdict, found["robust"].outcome == "error") for found in in_memory.values()}
    assert verdicts == {("acceptable", False), ("unacceptable", False), (None, False), (None, True)}


def files():
    return sorted(path for path in Path().rglob("*") if path.is_file())


def test_a_loaded_checker_gives_what_check_does_and_leaves_no_trace(endpoint, capfd):
    Path("notes.csv").write_text("text,source\nOwls hunt at night.,birds\nCopper conducts.,metals\n")
    options, before = {"model": "openai:m", "by": "sentence", "collection": "notes.csv"}, files()
    texts = ["Owls hunt by day. Copper conducts.", ""]
    with fairsay.load(**options) as loaded:
        Path("notes.csv").rename("moved.csv")  # The index is kept.
        results, frame = loaded.check(texts), loaded.check(pd.DataFrame({"text": texts}))
        with_source = loaded.check("At nine.", question="When?", document=["We open at nine.", "We close at five."])
    Path("moved.csv").rename("notes.csv")
    assert (files(), capfd.readouterr()) == (before, ("", ""))
    assert [span["source"] for span in results[0].spans] == ["birds", "metals"]
    assert results == fairsay.check(texts, **options)
    assert frame.equals(fairsay.check(pd.DataFrame({"text": texts}), **options))
    assert with_source.outcome == "answered"
    with pytest.raises(fairsay.UsageError, match="closed"):
        loaded.check("One.")


def test_a_loaded_checker_explains_only_when_asked(endpoint):
    with fairsay.load(write_head(tiny.language_model("tiny")), explainer="openai:m", explain="none") as loaded:
        assert (loaded.check("One.").explanation, endpoint.take()) == (None, [])
        assert loaded.check("One.", explain="all").explained_after_verdict
        with pytest.raises(fairsay.UsageError, match="cannot change"):
            loaded.check("One.", by="sentence")
        with pytest.raises(fairsay.UsageError, match="not for such rows"):
            loaded.check("One.", document="A source.")


def test_a_loaded_checker_keeps_to_its_budget_and_names_a_failure(endpoint):
    write_models(m={"prices": {"input": 0, "output": 1000}, "retries": 0})
    answer, endpoint.answer = endpoint.answer, lambda body: error(500) if claim(body) == "Bad." else answer(body)
    with fairsay.load(model="m", max_cost=0.2) as loaded:
        with pytest.warns(UserWarning, match="1 text failed"):
            good, bad = loaded.check(["Good.", "Bad."])
        assert (good.outcome, bad.outcome, "500" in bad.error) == ("answered", "error", True)
        with pytest.raises(fairsay.StoppedError, match="max-cost"):
            list(map(loaded.check, map(str, range(100))))


@pytest.mark.parametrize("way", ["load", "check"])
def test_four_threads_with_two_checkers_give_the_serial_results(way):
    heads = [
        write_head(tiny.encoder(f"encoder-{seed}", intermediate_size=32 + seed), f"head-{seed}.json")
        for seed in range(2)
    ]
    loaded = {head: fairsay.load(head) for head in heads}
    calls = [(heads[number % 2], f"Text {number}.") for number in range(12)]
    together = threading.Barrier(4)

    def score(head, text):
        together.wait()
        return (loaded[head].check(text) if way == "load" else fairsay.check(text, checker=head, explain="none")).score

    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(score, *zip(*calls, strict=True)))
    fairsay.unload()
    assert scores == [loaded[head].check(text).score for head, text in calls]
    assert len(set(scores)) == len(calls)


def test_a_loaded_head_computes_its_prompts_prefix_once(monkeypatch):
    from fairsay.models.engine import packed

    tokens, forward = [], packed._forward

    def counting(network, batch, on_logits):
        tokens.append(sum(segment.scheduled for segment in batch.segments))
        forward(network, batch, on_logits)

    monkeypatch.setattr(packed, "_forward", counting)
    with fairsay.load(write_head(tiny.language_model("tiny"))) as loaded:
        cold = loaded.check("Owls hunt.").score
        loaded.check("Bats fly.")
        first = sum(tokens)
        assert np.isclose(loaded.check("Owls hunt.").score, cold, atol=0.02)
    assert sum(tokens) - first < 40 < first / 10


def test_a_file_of_several_chunks_keeps_its_order_and_pays_for_a_text_once(endpoint, monkeypatch):
    monkeypatch.setattr(recorded, "CHUNK", 3)
    endpoint.answer = lambda body: "No." if int(claim(body)) % 2 else "Yes."
    results = fairsay.check([str(number % 5) for number in range(10)], model="openai:m")
    assert [result.verdict == "unacceptable" for result in results] == [number % 5 % 2 == 1 for number in range(10)]
    assert len(endpoint.take()) == 5


def test_neither_a_loaded_checker_nor_a_few_texts_need_prefect(endpoint):
    code = """
import sys, fairsay
sys.modules["prefect"] = None
print(fairsay.load(model="openai:m").check("One.").outcome, fairsay.check("One.", model="openai:m").outcome)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "answered answered\n", done.stderr
