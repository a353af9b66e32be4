"""Rules that score a text against its source without a model, as a backend. A reply is the score."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from fairsay.core.backend import OnReply
from fairsay.core.cleaning import clean
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import CONSTANT, NEW_WORDS, Reply, Request


def new_words(document: str, text: str) -> float:
    """Return the share of a text's words that are not in the document, whatever their case."""
    known, words = (re.findall(r"\w+", clean(each).casefold()) for each in (document, text))
    new = set(words).difference(known)
    return sum(word in new for word in words) / max(len(words), 1)


class Rule(NamedTuple):
    """A score for a document and a text, and the threshold above which the text is flagged."""

    score: Callable[[str, str], float]
    threshold: float


RULES = {
    CONSTANT: Rule(lambda document, text: 1.0, 0.5),
    # The best balanced accuracy on the sentences of RAGTruth's training split: `python -m benchmarks.new_words`.
    NEW_WORDS: Rule(new_words, 0.34),
}


def baseline_model(name: str) -> Model:
    """Return the model that stands for a rule in a step."""
    return Model("baseline", ModelSpec(model=f"baseline:{name}"), {"backend": "baseline", "rule": name}, Path())


class Baseline:
    """A backend that applies one of the rules."""

    def __init__(self, model: Model) -> None:
        self._rule = RULES[model.facts["rule"]]

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each text's score."""
        for request in requests:
            document, text = (message["content"] for message in request.messages)
            record(request, Reply("answered", str(self._rule.score(document, text))))

    def close(self) -> None:
        """There is nothing to free."""


load = Baseline
