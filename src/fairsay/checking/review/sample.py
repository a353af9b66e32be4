"""The review page's random order, and which of a reviewer's labels are a random sample.

The order follows from the texts alone. So labels need not say how they were chosen: the sample is the run of labelled
texts from the top of that order.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from fairsay.checkers.seen import item_key
from fairsay.core.cleaning import squeezed
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import FEWEST, Item, Verdict

CHANCE = 0.001  # A run of labels that other labelling would give more often than this is no sample.


def draw(item: Item) -> int:
    """Give a text its place in the random order."""
    return int(digest(item.text, item.context, item.document, item.question, length=8), 16)


def labels_of(texts: Sequence[Item], labelled: Sequence[Item]) -> list[Verdict | None]:
    """Give each text its own label, or else the one that follows from the labels of its sentences."""
    by_question: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for item in labelled:
        if item.gold:
            by_question[_asked(item)][squeezed(item.text)] = item.gold
    return [_label(squeezed(item.text), by_question[_asked(item)]) for item in texts]


def random_sample(draws: Sequence[int], labels: Sequence[Verdict | None]) -> list[int]:
    """Return the places of the labels that are a random sample. There are none if it is too small, or may be chance."""
    order = sorted(range(len(draws)), key=draws.__getitem__)
    sample = list(takewhile(labels.__getitem__, order))
    beyond = [labels[place] is not None for place in order[len(sample) :]]
    is_chance = bool(beyond) and (sum(beyond) / len(beyond)) ** len(sample) > CHANCE
    return [] if is_chance or len(sample) < FEWEST else sample


def _asked(item: Item) -> str:
    return item_key(item.question or "", item.context, item.document)


def _label(text: str, labels: dict[str, Verdict]) -> Verdict | None:
    if text in labels:
        return labels[text]
    parts = {part: label for part, label in labels.items() if part in text}
    if "unacceptable" in parts.values():
        return "unacceptable"
    return "acceptable" if sum(map(len, parts)) >= len(text) else None
