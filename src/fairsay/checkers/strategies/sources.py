"""The passages of an item's own document: those that a sentence cites, the closest to it, or as many as fit."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from more_itertools import constrained_batches, ilen, sliced

from fairsay.checkers.spans.segments import Segment, sentences
from fairsay.core.citations import cited_numbers, numbered_passages
from fairsay.core.cleaning import with_spaces

MOST_CHARACTERS = 12_000  # About 3,000 tokens. A longer document is narrowed to as many.
OPENING_CHARACTERS = 8_000  # Of those, the start of the document, which a model reads once for all sentences.
PASSAGE_CHARACTERS = 800
STEM_LETTERS = 5
MOST_TRIED = 12  # Passages, for a model with a short input.

_AFTER_A_SENTENCE_OR_FIELD = re.compile(r"(?<=[.!?\n])(?=\s)|(?<=[\n。\uff01\uff1f])|(?<=,)(?= \")")


def cited(document: str, text: str) -> str:
    """Return the passages that a sentence cites, or else the document. A longer text may draw on others too."""
    numbers = cited_numbers(text, document)
    is_sentence = numbers and ilen(sentences(text, Segment(0, len(text)))) == 1
    passages = numbered_passages(document) if is_sentence else {}
    return "\n\n".join(passages[number] for number in numbers if number in passages) or document


def is_too_long(document: str) -> bool:
    """Tell whether a document is too long to be read whole."""
    return len(document) > MOST_CHARACTERS


def readable(document: str, text: str) -> str:
    """Return the document whole or, if it is too long, its opening and the later passages closest to the text."""
    if not is_too_long(document):
        return document
    passages, ranking = _ranked(document, text)

    def first(indices: Iterable[int], characters: int) -> tuple[int, ...]:
        return next(constrained_batches(indices, characters, get_len=lambda index: len(passages[index]) + 2))

    opening = first(range(len(passages)), OPENING_CHARACTERS)
    return _joined(passages, first([*opening, *(index for index in ranking if index >= len(opening))], MOST_CHARACTERS))


def fitting(document: str, text: str, fits: Callable[[str], bool]) -> str:
    """Return the document whole if it fits, or else as many of the passages closest to the text as do.

    The closest passage is always among them, so the result may still be too long.
    """
    if fits(document):
        return document
    passages, (closest, *others) = _ranked(document, text)
    chosen = [closest]
    for index in others[:MOST_TRIED]:
        if fits(_joined(passages, [*chosen, index])):
            chosen.append(index)
    return _joined(passages, chosen)


def closest_passage(document: str, text: str) -> str | None:
    """Return the passage of a document that matches a text best, by BM25. None if they share no word."""
    passages, [closest, *_] = _ranked(document, text)
    return passages[closest] if set(_words(text)) & set(_words(passages[closest])) - {"_"} else None


def _joined(passages: list[str], chosen: Iterable[int]) -> str:
    return "\n\n".join(passages[index] for index in sorted(chosen))


def _ranked(document: str, text: str) -> tuple[list[str], list[int]]:
    passages, index = _index(document)
    scores = index.get_scores(_words(text))
    return passages, (-scores).argsort(kind="stable").tolist()


@lru_cache(maxsize=8)
def _index(document: str) -> tuple[list[str], Any]:
    import bm25s

    passages, index = list(_passages(document)), bm25s.BM25()
    index.index(list(map(_words, passages)), show_progress=False)
    return passages, index


def _words(text: str) -> list[str]:
    """List the starts of a text's words, so that "frames" finds "frame". A text with none gets a stand-in."""
    from bm25s.stopwords import STOPWORDS_EN

    words = (word for word in re.findall(r"\w+", with_spaces(text.casefold())) if word not in STOPWORDS_EN)
    return [word[:STEM_LETTERS] if word.isalpha() else word for word in words] or ["_"]


def _passages(document: str) -> Iterator[str]:
    """Cut a document at its blank lines, and a long paragraph between its sentences."""
    for paragraph in re.split(r"\n\s*\n", document):
        sentences = _AFTER_A_SENTENCE_OR_FIELD.split(paragraph)
        pieces = (piece for sentence in sentences for piece in sliced(sentence, PASSAGE_CHARACTERS))
        yield from filter(None, ("".join(batch).strip() for batch in constrained_batches(pieces, PASSAGE_CHARACTERS)))
