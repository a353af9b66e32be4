"""An item's spans as items of their own, each with its background and any gold label."""

from collections.abc import Iterator
from dataclasses import replace

from fairsay.checkers.spans.split import split
from fairsay.core.cleaning import clean, squeezed
from fairsay.core.vocabulary import Item, Mark, Unit, Verdict


def spans_of(whole: Item, unit: Unit) -> Iterator[tuple[Mark, Item]]:
    """Yield each sentence or paragraph of an item, with its place in the text."""
    labels = {squeezed(sentence): gold for sentence, gold in (whole.sentence_labels or {}).items()}
    reasons = whole.reason_labels or {}
    for (start, end), earlier in split(whole.text, unit):
        text = clean(whole.text[start:end])
        gold = _gold(squeezed(text), labels) if labels else None
        if whole.marked is not None:
            is_marked = any(mark["start"] < end and start < mark["end"] for mark in whole.marked)
            gold = "unacceptable" if is_marked else "acceptable"
        span = replace(
            whole,
            text=text,
            gold=gold,
            background="\n".join(filter(None, [whole.background, earlier])) or None,
            sentence_labels=None,
            marked=None,
            reason_labels=_reason_labels(reasons, gold),
        )
        yield Mark(start=start, end=end), span


def _reason_labels(of_whole: dict[str, Verdict], gold: Verdict | None) -> dict[str, Verdict] | None:
    """A faulty span has its text's fault. If the text has several, nothing says which of them the span has."""
    if gold is None or (gold == "unacceptable" and list(of_whole.values()).count(gold) != 1):
        return None
    return {reason: label if gold == "unacceptable" else gold for reason, label in of_whole.items()} or None


def _gold(span: str, labels: dict[str, Verdict]) -> Verdict | None:
    """Label a span by the labelled sentences, which may have been cut in other places.

    One that is only a piece of an unacceptable sentence gets no label, as the fault may lie in the rest.
    """
    if any(gold == "unacceptable" and sentence in span for sentence, gold in labels.items()):
        return "unacceptable"
    acceptable = [sentence for sentence, gold in labels.items() if gold == "acceptable"]
    is_covered = sum(len(sentence) for sentence in acceptable if sentence in span) >= len(span)
    return "acceptable" if is_covered or any(span in sentence for sentence in acceptable) else None
