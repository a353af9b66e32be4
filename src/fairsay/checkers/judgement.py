"""What a checker makes of one item, and what its head has to go on."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairsay.core.vocabulary import Mark, Outcome, Verdict


class Judgement(NamedTuple):
    """What a checker makes of one item."""

    outcome: Outcome
    verdict: Verdict | None = None
    score: float | None = None  # The probability of `unacceptable`.
    review: bool | None = None  # Whether a person should look. None from a checker that has no band for review.
    escalated: bool | None = None  # Whether a cascade asked its second checker.
    explanation: str | None = None
    summary: str | None = None
    category: str | None = None
    fact: str | None = None
    reason: str | None = None  # Which of a closed set of problems a flagged text has.
    source: str | None = None  # The closest passage of the item's document, or its name in a collection.
    scores: dict[str, float] | None = None  # The probability of each reason.
    margins: dict[str, float] | None = None  # How far each reason is past its threshold, in log-odds.
    source_narrowed: bool | None = None  # Whether the model read only the closest passages of a long document.
    marks: list[Mark] | None = None  # The flagged stretches of the text, from a checker that says where.
    error: str | None = None  # Why there is no verdict, where the cause is known.


ByParser = Mapping[str, Judgement]


class Evidence(NamedTuple):
    """What a head has to go on for one item: a model's last reply, or the judgements of other checkers."""

    reply: str = ""
    finish_reason: str | None = None
    logprobs: str | None = None  # JSON: the rivals of each token that may be the verdict.
    item_texts: Sequence[str] = ()
    members: Sequence[ByParser | None] = ()  # None for a member that has not seen the item.
    places: Sequence[Mark] = ()  # Where each of `members` stands in the text, if they are the judgements of spans.
    classified: str | None = None  # The reply of a classifier that read the text before the model did.


def is_flagged(judgement: Judgement) -> bool:
    """Tell whether a text was found unacceptable."""
    return judgement.verdict == "unacceptable"


def is_unsure(judgement: Judgement) -> bool:
    """Tell whether a judgement is in the band for review, or has no verdict. A failed call is tried again instead."""
    return judgement.outcome != "error" and bool(judgement.review or judgement.verdict is None)


def log_odds(probability: float, surest: float = 1e-12) -> float:
    """Return a probability's log-odds. One that is nearer to 0 or 1 than `surest` counts as that near."""
    bounded = min(max(probability, surest), 1 - surest)
    return math.log(bounded / (1 - bounded))


def logistic(value: float) -> float:
    """Return the probability that has these log-odds, free of overflow."""
    return (1 + math.tanh(value / 2)) / 2
