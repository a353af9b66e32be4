"""An answer's citations, such as `[2]` or `(Passage 2)`, and the numbered passages that they name."""

import re
from collections.abc import Sequence

_NUMBER = r"\d{1,3}"
_NUMBERS = rf"{_NUMBER}(?:(?: ?[-–,;&] ?|,? and ){_NUMBER}){{0,20}}"
_NOUN = r"(?i:passage|source|document|doc|context|chunk)"
_CITATION = re.compile(
    rf"\[(?:\^|{_NOUN}s?:? ?#?)?{_NUMBERS}\](?!\()|\({_NOUN}s?:? ?#?{_NUMBERS}\)"
    rf"|\b(?:[Pp]assage|Source|Document)(?:s {_NUMBERS}| {_NUMBER}(?: and {_NUMBER})?)\b(?!%|[.,]\d)"
)
_CODE = re.compile(r"`+[^`]*`+|^[^\n=]*=.*", re.MULTILINE)  # Brackets there are lists and indices.
_OWN_LIST = re.compile(rf"(?im)^[-*# ]*(?:(?:sources?|references?)[*: ]*)?\[\^?{_NUMBER}\]:? \w")
# The ways to number a passage at the start of a line: `[2]` or `[Source 2]`, and `Passage 2:`.
_LABELS = [
    re.compile(rf"(?m)^\[(?:{_NOUN} ?)?({_NUMBER})\]"),
    re.compile(rf"(?m)^[#* ]{{0,6}}{_NOUN} ?[#\[]?({_NUMBER})\]?\**(?::|\.\s|$)"),
]
_HEADING = re.compile(r"(?:.{0,40}:\s*)?")
_ADDED = re.compile(rf"(?m)^\[Passage {_NUMBER}\] ")


def cited_numbers(text: str, document: str = "") -> list[int]:
    """List the passages that a text cites. It cites none if it may only quote a mark that stands inside a passage."""
    marks = _CITATION.findall(_CODE.sub("", text))
    if marks and document:
        words = _LABELS[1].sub("", _LABELS[0].sub("", document))
        marks = [] if any(mark in words for mark in marks) else marks
    ranges = (ends for mark in marks for ends in re.findall(r"(\d+)(?: ?[-–] ?(\d+))?", mark))
    return sorted({number for first, last in ranges for number in range(int(first), int(last or first) + 1)})


def numbered_passages(document: str) -> dict[int, str]:
    """Split a source at its passages' numbers. One that does not open with a number has none, but may have notes."""
    passages: dict[int, str] = {}
    for label in _LABELS:
        found = list(label.finditer(document))
        if found and _HEADING.fullmatch(document, 0, found[0].start()):
            for own, end in zip(found, [*(each.start() for each in found[1:]), None], strict=True):
                passages[int(own[1])] = passages.get(int(own[1]), "") + document[own.start() : end]
            break
    return {number: passage.strip() for number, passage in passages.items()}


def missing_numbers(text: str, document: str) -> list[int]:
    """List what a text cites and its source lacks. Nothing can be told of a source that numbers no passage."""
    cited = cited_numbers(text, document)
    passages = numbered_passages(document) if cited else {}
    return [number for number in cited if passages and number not in passages]


def with_numbers(passages: Sequence[str], ids: Sequence[str], answer: str) -> list[str]:
    """Number a list's passages if the answer cites them: by their ids if it cites those, or else by their places.

    One passage may hold several, and an answer with its own list of references counts in its own way.
    """
    cited = cited_numbers(answer)
    if not cited or len(passages) < 2 or numbered_passages(passages[0]) or _OWN_LIST.search(answer):
        return list(passages)
    first = min(1, *cited)
    numbers = ids if {*map(str, cited)} <= {*ids} else range(first, first + len(passages))
    return [passage and f"[Passage {number}] {passage}" for number, passage in zip(numbers, passages, strict=True)]


def as_given(document: str) -> str:
    """Return a source without the numbers that `with_numbers` gave its passages."""
    return _ADDED.sub("", document)
