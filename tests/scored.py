"""Checks by a checker like guard, in which a function gives the scores and all else is real."""

import json
from pathlib import Path

import numpy as np

from fairsay.checkers.asking import answered
from fairsay.checkers.judgement import log_odds
from fairsay.checkers.replies import vectors
from fairsay.checking import recorded
from fairsay.core.vocabulary import Reply
from fairsay.files.read import read_sheet
from fairsay.models import backends
from fairsay.plan.options import RunOptions
from tests.heads import REASONS, WIDTH, write_reason_heads


def write_rows(rows, name="answers.jsonl"):
    Path(name).write_text("".join(f"{json.dumps({'text': row} if isinstance(row, str) else row)}\n" for row in rows))
    return name


def write_scoring_heads(model, path="scoring.json"):
    """Each reason's log-odds are one of the features."""
    file = json.loads(Path(write_reason_heads(model, path)).read_text())
    for reason, weights in zip(REASONS, np.eye(WIDTH).tolist(), strict=False):
        file["reasons"][reason] |= {"intercept": 0, "weights": weights}
    Path(path).write_text(json.dumps(file))
    return path


def reply(request, scores_of):
    """`scores_of` gets the last line of a prompt, which ends with the text, and gives scores by reason or a Reply."""
    scores = scores_of(request.messages[-1]["content"].rpartition("\n")[2])
    if isinstance(scores, Reply):
        return scores
    features = [log_odds(scores.get(reason, 0.02)) for reason in REASONS]
    return Reply("answered", vectors.encode(np.pad(features, (0, WIDTH - len(features)))))


def score_by_words(patch, by_word):
    """Have every `hf:` model give the features at which a text has the scores of its words."""
    load = backends.load

    def scores_of(text):
        return {reason: score for word in by_word if word in text for reason, score in by_word[word].items()}

    def generate(requests, record):
        for request in requests:
            record(request, reply(request, scores_of))

    patch.setattr(
        backends, "load", lambda model, runner: generate if model.spec.backend == "hf" else load(model, runner)
    )


def check(file, checker, scores_of):
    options = RunOptions(checkers=[str(checker)])
    checked = recorded.plan(read_sheet(file, options.layout), options, "none")
    answered(checked.judge(), lambda _, asked: {each.key: reply(each, scores_of) for each in asked})
    return checked
