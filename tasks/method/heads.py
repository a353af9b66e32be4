"""What turns a partial_trace into a verdict."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from fairsay.tasks.method.parsers import Parser, probability
from fairsay.tasks.method.steps import CLASSIFIER
from fairsay.tasks.method.vocabulary import Outcome, Verdict


class Judgement(NamedTuple):
    outcome: Outcome
    verdict: Verdict | None = None
    score: float | None = None  # The probability of `unacceptable`.


def judge(head: str, form: Any, partial_trace: Mapping[str, Any], parser: Parser) -> Judgement:
    if partial_trace["outcome"] != "answered":
        return Judgement(partial_trace["outcome"])
    if head == "llm":
        return _read(form, partial_trace, parser)
    return (_classify if head == CLASSIFIER else _entail)(form, json.loads(partial_trace["replies"][-1]))


def _classify(flagged: str, scores: Mapping[str, float]) -> Judgement:
    score = min(1, max(sum(scores[label] for label in group.split(" + ")) for group in flagged.split(" or ")))
    return Judgement("answered", "unacceptable" if score > 0.5 else "acceptable", score)


def _read(form: Any, partial_trace: Mapping[str, Any], parser: Parser) -> Judgement:
    reply = partial_trace["replies"][-1]
    reading = parser(
        reply, form, [partial_trace[name] for name in ("text", "context", "question") if partial_trace[name]]
    )
    if reading.outcome == "unparsed" and partial_trace["finish_reason"] == "length":
        return Judgement("truncated")
    return Judgement(
        reading.outcome, reading.verdict, probability(reply, reading, json.loads(partial_trace["choices"] or "[]"))
    )


def _entail(form: str, scores: Mapping[str, float]) -> Judgement:
    """Neutral is ignored, as in the paper. Its supposition says that the claim is wrong, so there the sides swap."""
    against, for_ = scores["contradiction"], scores["entailment"]
    if form == "supposition":
        against, for_ = for_, against
    score = against / (against + for_) if against + for_ else 0.5
    return Judgement("answered", "unacceptable" if against > for_ else "acceptable", score)
