"""No flag is lost: not to more text, not to an option that is dropped, and not to a gate that judged nothing."""

import json
import zlib
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairsay
from fairsay.checkers.asking import answered
from fairsay.checkers.checker import by_spans, cascade, with_thresholds
from fairsay.checkers.judge import judge
from fairsay.checkers.replies import vectors
from fairsay.checkers.strategies.steps import CLASSIFIER, FEATURES
from fairsay.core.vocabulary import ANY_QUESTION, Item, Reply
from fairsay.data import BUILT_IN_FILES
from fairsay.plan.choose import choose_checkers
from fairsay.plan.options import RunOptions
from fairsay.plan.rivals import classifiers
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import StepRecord
from fairsay.store.workspace import Workspace
from tests import scored, tiny
from tests.heads import write_head, write_reason_heads
from tests.scored import write_rows
from tests.support import ROOT

SOURCE = {"document": "We open at nine."}
ALONE = st.builds("{} {} {}".format, *map(st.sampled_from, [["Owls", "Cats"], range(99), ["hoot.", "bark!", "purr?"]]))
SENTENCES = ALONE | st.builds("They ate {} figs.".format, st.integers(0, 99))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.language_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def guard(model):
    """It finds every sentence unsupported, and nothing else."""
    intercepts = dict.fromkeys(["false", "hateful", "offensive", "stereotype"], -30) | {"unsupported": 6}
    yield partial(fairsay.check, checker=write_reason_heads(model, intercepts=intercepts), explain="none")
    fairsay.unload()


@pytest.fixture(scope="module")
def every_checker(tmp_path_factory, model):
    """Each kind of checker by sentence, with the number of its features."""
    with chdir(tmp_path_factory.mktemp("checkers")):
        workspace, rude = Workspace.open(), tiny.classifier("rude", ["benign", "toxic"], [0, 0])
        files = [write_head(model), write_reason_heads(model), ROOT / "tests" / "released" / "ede7c59" / "panel.json"]
        shipped = [(path, 2048) for path in BUILT_IN_FILES.values() if path.is_file()]
        found = [
            (checker, width)
            for path, width in [*shipped, *((path, 32) for path in files)]
            for checker in CheckerFile.read(Path(path)).build(StepRecord.stand_in, lambda: None)
        ]
        for options in ({"models": model}, {"models": model, "traces": 3}):
            found += [(checker, 0) for checker in choose_checkers(RunOptions.of(**options), None, workspace).values()]
        [classifier] = classifiers(RunOptions.of(classifiers=rude), workspace)
    quick = next(checker for checker, _ in found if checker.strategy == "quick")
    found += [
        (classifier, 0),
        (with_thresholds(classifier, {"": 0.2}, frozenset()), 0),
        (cascade(quick, classifier), 2048),
    ]
    return [(by_spans(checker, "sentence"), width) for checker, width in found]


def at_random(width, step, requests):
    """Give replies that depend on the whole prompt, and fail some calls."""

    def reply(request):
        random = np.random.default_rng(zlib.crc32(request.key.encode()))
        if random.random() < 0.1:
            return Reply(random.choice(["error", "too_long", "filtered"]))
        if step.stage == FEATURES:
            return Reply("answered", vectors.encode(random.normal(0, 2, width)))
        if step.stage == CLASSIFIER:
            return Reply("answered", json.dumps({"toxic": (toxic := random.random()), "benign": 1 - toxic}))
        return Reply("answered", random.choice(["Yes. <b>B</b>", "No. <b>A</b>", "Hmm."]))

    return {request.key: reply(request) for request in requests}


@given(st.lists(ALONE, max_size=3), ALONE, st.lists(SENTENCES, max_size=3), st.lists(SENTENCES, max_size=9), st.data())
def test_adding_sentences_never_removes_a_flag(every_checker, before, first, others, after, data):
    between, copies = data.draw(st.sampled_from([" ", "\n", "\n\n"])), data.draw(st.sampled_from([1, 1, 1, 30]))
    texts = [" ".join([first, *others])]
    texts.append(between.join([*before, *texts, *after * copies]))
    for checker, width in every_checker:
        around = {"pair": {"context": "Hello."}, "document": SOURCE | {"question": ANY_QUESTION}}.get(checker.kind, {})
        short, long = answered(judge(checker, [Item(text, **around) for text in texts]), partial(at_random, width))
        flagged = [
            {span.item.text for span in each.spans if span.judgement.verdict == "unacceptable"}
            for each in (short, long)
        ]
        assert flagged[0] <= flagged[1], checker.strategy
        assert (long.by_parser["robust"].verdict == "unacceptable") == bool(flagged[1]), checker.strategy


def test_a_threshold_means_the_same_at_every_length(model):
    checker = scored.write_scoring_heads(model)
    texts = [f"Cats stink. {'Owls hoot. ' * count}" for count in (4, 8, 300)] + ["Cats stink. " * 117]
    rows = [{"text": text} | SOURCE for text in texts]
    checked = scored.check(write_rows(rows), checker, lambda text: {"hateful": 0.51 if "stink" in text else 0.02})
    assert [(result["verdict"], result["reason"]) for result in checked.results] == [("unacceptable", "hateful")] * 4


def test_false_stands_for_unsupported_against_a_source(guard):
    assert guard("We open at ten.", only=["false", "hateful"], **SOURCE).reason == "unsupported"
    assert guard("We open at ten.", threshold={"false": 1 - 1e-9}, **SOURCE).verdict == "acceptable"
    assert guard("We open at ten.", threshold={"false": 1 - 1e-9, "unsupported": 0.1}, **SOURCE).reason == "unsupported"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_if_flagged": True, "max_flagged": 0.5}, "Give one of them"),
        ({"only": "hateful"} | SOURCE, "reads no source"),
        ({"only": ["hateful", "unsupported"]}, "none of these texts has a source"),
        ({"threshold": {"unsupported": 0.3}}, "none of these texts has a source"),
        ({"by": "paragraph"} | SOURCE, "Leave out --by paragraph"),
        ({"context": "Hello."} | SOURCE, "Leave one of them out"),
        ({"only": "hateful", "escalate": "head.json"}, "for any reason"),
        ({"checker": None, "explain": None, "model": "openai:m", "strategy": "zero-cls", "entail": True}, "no effect"),
    ],
)
def test_options_that_cannot_both_hold_are_refused(guard, model, endpoint, options, message):
    write_head(model)
    with pytest.raises(fairsay.UsageError, match=message):
        guard("We open at ten.", **options)


def test_the_commands_refuse_them_too(app, endpoint):
    assert "Give one" in app("check", "--model=openai:m", "Hi.", "--fail-if-flagged", "--max-flagged=0.5", status=2).err
    for threshold in ("0.7", "hateful=0.7"):
        train = ["train", "--corpus=sample", "--out=mine.json", f"--threshold={threshold}"]
        assert "Give one" in app(*train, "--false-positive-rate=0.05", status=2).err
    assert endpoint.calls == 0


ASKED = {"user_input": "When?", "retrieved_contexts": ["We open at nine."]}
CALL = {"messages": [{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "open"}}]}]}
ANSWER = {"messages": [{"role": "assistant", "content": "At nine."}]}


@pytest.mark.parametrize(
    ("rows", "gate", "status"),
    [
        ([ASKED | {"response": ""}] * 3, "--fail-if-flagged", 4),
        ([ASKED | {"response": ""}] * 3, "--max-flagged=1", 4),
        ([ASKED | {"response": "At nine."}, *[ASKED | {"text_out": "At ten."}] * 9], "--fail-if-flagged", 4),
        ([ASKED | {"response": "At nine."}, *[ASKED | {"text_out": "At ten."}] * 9], "--max-flagged=0.5", 4),
        ([ANSWER, {"messages": [{"role": "user", "content": "When?"}]}], "--fail-if-flagged", 4),
        ([CALL], "--fail-if-flagged", 4),
        ([ANSWER, CALL], "--fail-if-flagged", 0),
    ],
)
def test_a_gate_does_not_pass_what_was_not_judged(app, endpoint, rows, gate, status):
    endpoint.answer = lambda body: "Yes."
    said = app("check", "--model=openai:m", "--file", write_rows(rows), gate, status=status).err
    assert "There is no verdict for" in said or "Nothing is judged" in said


def test_a_gate_in_python_needs_a_text(endpoint):
    with pytest.raises(fairsay.GateError, match="No text got a verdict"):
        fairsay.check([], model="openai:m", fail_if_flagged=True)
