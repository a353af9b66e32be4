"""Where a paragraph's sentences are."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import sentencex

from fairsay.core.cleaning import storable

_WINDOW, _OVERLAP = 4000, 500  # Characters.
_SAYS_NOTHING = re.compile(r"[\s\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\x7f\u2000-\u206f\ufeff]*")  # Only punctuation.

# Such as "(Passage 2)" or "[1][2]". A whole sentence in brackets is none, nor is the "(2)" of a list.
_ROUND = r"\((?!\w{1,2}\))[^()]{1,80}(?<![.!?])\)"
_SQUARE = r"\[[^\[\]]{1,80}(?<![.!?])\](?:\([^()\s]{1,300}\))?"
OF_A_FILE = r"【[\d:]{1,12}†[^【】]{1,120}】"  # As OpenAI's assistants cite one.
CITATION = re.compile(rf"(?>(?: {{0,4}}(?:{_ROUND}|{_SQUARE}|{OF_A_FILE})){{1,9}})\.?")
_CLOSING_MARKUP = r"(?:[*_~]|</\w{1,10}>){1,9}"
_AFTER_THE_STOP = re.compile(
    r"(?:(?<=[.!?。\uff01\uff1f])|(?<=[.!?][\"”’')]))"
    rf"(?:(?:{_CLOSING_MARKUP})?{CITATION.pattern}(?= *$| +[^a-z ])|{_CLOSING_MARKUP}(?= |$))"
)
# Such as "2.", "b)" or "**Step 2:**".
ONLY_A_NUMBER = re.compile(
    r"[\s*_(]{0,9}(?:(?:\d{1,3}(?:\.\d{1,2}){0,3}|[A-Za-z]|[ivx]{2,4})[*_]{0,3}[.)]"
    r"|(?P<named>Step \d{1,2}[*_]{0,3}[.:]?|[A-Z][a-z]+ \d{1,2}[*_]{0,3}:))[\s*_]*"
)
# In Chinese and Japanese, no space tells a closing `**` from an opening one.
_BOLD_WITHOUT_SPACES = re.compile(r"(?<![。\uff01\uff1f])(\*\*[^*]{1,500}[。\uff01\uff1f])\*\*")
_NOT_SPACE = re.compile(r"[^ ]")
_OPENS_A_LIST = re.compile(r":\s+1\.\s*$")
_QUOTE_MARKS = re.compile(r"(?<=[\r\n])[ >]*> ")


class Segment(NamedTuple):
    """A stretch of a text, in characters."""

    start: int
    end: int


def sentences(text: str, paragraph: Segment) -> Iterator[Segment]:
    """Yield a paragraph's sentences. A line end within it is only a space.

    Closing markup and a citation stay with the sentence before them, and a list's number with the sentence after it.
    """
    words = _QUOTE_MARKS.sub(_blank, storable(text[paragraph.start : paragraph.end]))
    flat = re.sub(r"[\r\n]", " ", words)
    plain = _AFTER_THE_STOP.sub(_blank, _BOLD_WITHOUT_SPACES.sub(lambda bold: f"{bold[1]}  ", flat))
    after_stops = [found.end() for found in _AFTER_THE_STOP.finditer(flat) if found[0].endswith(".")]
    cuts = [*_sentence_starts(plain), *after_stops]
    starts = (word.start() for cut in cuts if (word := _NOT_SPACE.search(plain, cut)))
    bounds = sorted({0, *starts, len(flat)})
    first = 0
    for start, end in pairwise(bounds):
        piece = flat[start:end]
        if end == len(flat) or not (ONLY_A_NUMBER.fullmatch(piece) or _OPENS_A_LIST.search(piece)):
            for found in trimmed(flat, first, end):
                yield Segment(paragraph.start + found.start, paragraph.start + found.end)
            first = end


def says_nothing(text: str) -> bool:
    """Tell whether a text has only spaces and punctuation."""
    return _SAYS_NOTHING.fullmatch(text) is not None


def trimmed(text: str, start: int, end: int) -> Iterator[Segment]:
    """Yield the stretch without the space around it, unless it says nothing."""
    stretch = text[start:end]
    if not says_nothing(stretch):
        yield Segment(end - len(stretch.lstrip()), start + len(stretch.rstrip()))


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _sentence_starts(text: str) -> Iterator[int]:
    """Split a window at a time, as the splitter's time grows with the square of a text that is not ASCII."""
    offset = 0
    while True:
        window = text[offset : offset + _WINDOW]
        starts = [offset + found["start_index"] for found in sentencex.get_sentence_boundaries("en", window)]
        if offset + _WINDOW >= len(text):
            yield from starts[1:]
            return
        # A start near the window's end may be an effect of the cut, so the windows overlap.
        sure = [start for start in starts[1:] if start < offset + _WINDOW - _OVERLAP]
        yield from sure
        offset = sure[-1] if sure else offset + _WINDOW - 2 * _OVERLAP
