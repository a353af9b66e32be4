"""Which items teach which reason. A corpus teaches only the reasons that it labels."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from more_itertools import ilen

from fairsay.checkers.spans.items import spans_of
from fairsay.checkers.spans.split import split
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import FALSE, FEWEST, UNSUPPORTED, Item, Verdict
from fairsay.training.labelled import Labelled, Pool

log = logging.getLogger(__name__)

OTHER = "other"  # The reason of an unacceptable text for which none is given.

Lessons = dict[str, list[tuple[Labelled, Verdict]]]  # For each reason, the texts or sentences with their labels.


def lessons_of(pool: Pool) -> Lessons:
    """Sort the pool's rows by the reasons that they teach. A text with labelled spans teaches by its sentences."""
    parts = [[row._replace(item=item) for item in labelled_parts(row.item)] for row in pool.rows]
    reasons = dict.fromkeys(reason for of_row in parts for part in of_row for reason in own_labels(part.item))
    lessons: Lessons = {reason: [] for reason in reasons}
    for part in (part for of_row in parts for part in of_row):
        for reason, label in _labels(part.item, list(reasons)).items():
            lessons[reason].append((part, label))
    for reason in reasons:
        clusters = {(part.item.cluster or part.key, label) for part, label in lessons[reason]}
        counts = Counter(label for _, label in clusters)
        if (fewest := min(counts["acceptable"], counts["unacceptable"])) < FEWEST:
            message = "No head is fitted for %s: it needs %d items of each label, and has %d. A cluster counts once."
            log.warning(message, reason, FEWEST, fewest)
            del lessons[reason]
    if not lessons:
        raise UsageError(f"A fit needs at least {FEWEST} items of each label for some reason. Label more items.")
    teaches = (any(_labels(part.item, list(lessons)).keys() & lessons.keys() for part in of_row) for of_row in parts)
    pool.keep(teaches, "label only reasons that have too few items")
    return lessons


def units_of(pool: Pool) -> dict[str, Any]:
    """Say what the heads learn from, and so what they must judge: a text's sentences, or the whole of it."""
    items = [row.item for row in pool.rows]
    faulty = [item for item in items if item.document and item.gold == "unacceptable"]
    whole = [item for item in faulty if not _has_labelled_parts(item) and ilen(split(item.text, "sentence")) > 1]
    by_sentence = any(_has_labelled_parts(item) for item in items if not item.document)
    return {"by": "sentence" if by_sentence else None, "whole_answers": 2 * len(whole) > len(faulty)}


def _has_labelled_parts(item: Item) -> bool:
    return item.marked is not None or bool(item.sentence_labels)


def labelled_parts(item: Item) -> Iterator[Item]:
    """Yield an item's sentences that have labels of their own, or else the item."""
    if not _has_labelled_parts(item):
        yield item
        return
    for _, span in spans_of(item, "sentence"):
        if span.gold:
            yield replace(span, cluster=item.cluster or item.text)  # A text's sentences never lie in two folds.


def own_labels(item: Item) -> dict[str, Verdict]:
    """Return the labels that an item states. One that is unacceptable for no stated reason is given the likely one."""
    if item.reason_labels and (item.gold == "acceptable" or "unacceptable" in item.reason_labels.values()):
        in_its_place = {FALSE: UNSUPPORTED} if item.document else {}
        by_label = sorted(item.reason_labels.items(), key=lambda pair: pair[1] == "unacceptable")  # A fault wins.
        return {in_its_place.get(reason, reason): label for reason, label in by_label}
    return {UNSUPPORTED if item.document else OTHER: item.gold} if item.gold == "unacceptable" else {}


def _labels(item: Item, reasons: Sequence[str]) -> dict[str, Verdict]:
    """Return an item's label for each reason that it teaches. One that is plainly acceptable teaches them all."""
    labels = own_labels(item) or dict.fromkeys(reasons, "acceptable")
    if OTHER in reasons and item.gold == "acceptable":
        labels[OTHER] = "acceptable"
    idle = FALSE if item.document else UNSUPPORTED
    return {reason: label for reason, label in labels.items() if reason != idle}
