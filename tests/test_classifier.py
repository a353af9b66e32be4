"""What a classifier's outputs mean, and how much it can read."""

import json
import shutil

import pytest

from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Request
from fairsay.models import identity
from fairsay.models.backends import build
from fairsay.store.workspace import Workspace
from tests import tiny


def resolved(name):
    return identity.resolve_classifier(name, None, Workspace.open())


def reply(name, text="Owls hunt."):
    found = []
    build(resolved(name)).generate([Request("", [{"role": "text", "content": text}])], lambda _, r: found.append(r))
    return found[0]


@pytest.mark.parametrize(
    ("problem", "outputs", "scores"),
    [
        ("regression", [0.02], [0.02]),
        ("regression", [0.9, 0.7], [0.9, 0.7]),
        ("regression", [-0.1, 1.2], [0, 1]),
        (None, [0.02], [0.505]),
        (None, [0.9, 0.7], [0.55, 0.45]),
        ("multi_label_classification", [0.9, 0.7], [0.711, 0.668]),
    ],
)
def test_outputs_are_read_as_the_config_says(problem, outputs, scores):
    name = tiny.classifier("tiny", ["toxic", "rude"][: len(outputs)], outputs, problem_type=problem)
    assert list(json.loads(reply(name).text).values()) == pytest.approx(scores, abs=1e-3)
    assert resolved(name).spec.multi_label == (problem is not None or len(outputs) == 1)
    assert ("regression" in resolved(name).facts) == (problem == "regression")


def test_a_regression_on_another_scale_gives_no_verdict():
    found = reply(tiny.classifier("tiny", ["toxic"], [3.5], problem_type="regression"))
    assert (found.outcome, "score of 3.5" in found.error) == ("unparsed", True)


def as_released():
    [path] = (Workspace.open().root / "pins").iterdir()
    pin = json.loads(path.read_text())
    path.write_text(json.dumps({key: pin[key] for key in pin.keys() - {"regression", "outputs_of"}}))


def test_a_regression_that_an_earlier_release_pinned_gets_none_of_its_stored_calls():
    name = tiny.classifier("tiny", ["toxic"], [0.02], problem_type="regression")
    resolved(name)
    as_released()
    assert resolved(name).facts["regression"]
    as_released()
    shutil.rmtree("tiny")
    with pytest.raises(UsageError, match="not a model folder"):
        resolved("hf:./tiny")


def test_another_classifier_that_an_earlier_release_pinned_still_needs_no_files():
    model = resolved(tiny.classifier("tiny", ["fine", "toxic"], [0, 1]))
    as_released()
    shutil.rmtree("tiny")
    assert resolved("hf:./tiny").facts == model.facts


@pytest.mark.parametrize(("architecture", "longest"), [("bert", 34), ("roberta", 31), ("mpnet", 32)])
def test_positions_that_a_model_keeps_for_padding_hold_no_token(architecture, longest):
    name = tiny.classifier("tiny", ["fine", "toxic"], [0, 1], architecture, max_position_embeddings=34)
    fitting, longer = (reply(name, "x" * (tokens - 1)) for tokens in (longest, longest + 1))
    assert (fitting.outcome, fitting.prompt_tokens, longer.outcome) == ("answered", longest, "too_long")
