"""Finds a model's thinking in what it wrote, by the markers in data/thinking.toml."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairsay.data import DATA


@dataclass(frozen=True)
class Family:
    """One model family's markers. The table explains each field."""

    opens: Sequence[str] = ()
    closes: Sequence[str] = ()
    first_words: Sequence[str] = ()
    last_words: Sequence[str] = ()
    wraps: Sequence[str] = ()
    off: Mapping[str, Any] = field(default_factory=dict)


class Split(NamedTuple):
    """The thinking in a text, and where its answer starts and ends."""

    thinking: str
    start: int
    end: int
    unfinished: bool = False  # The thinking never ended, so there is no answer.


def _any_of(markers: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(markers, key=len, reverse=True))))


TABLE = tomllib.loads((DATA / "thinking.toml").read_text(encoding="utf-8"))
FAMILIES = {name: Family(**markers) for name, markers in TABLE["families"].items()}

_BY_TAG = {tag: family for family in FAMILIES.values() for tag in family.opens}
_BY_WORDS = {words: family for family in FAMILIES.values() for words in family.first_words}
_CLOSES = [tag for family in FAMILIES.values() for tag in family.closes]
_WRAPS = [tag for family in FAMILIES.values() for tag in family.wraps]
_MARKERS = [*_BY_TAG, *_BY_WORDS, *_CLOSES, *_WRAPS]

_OPENING_TAG = _any_of(_BY_TAG)
_FIRST_WORDS = re.compile(rf"\s*+({_any_of(_BY_WORDS).pattern})(?:(?<!\w)|(?![\s:;,.]))")
_WRAP = _any_of(_WRAPS)
_TRAILERS = (*_WRAPS, *TABLE["turn_ends"])
_LEADING_WRAPS = re.compile(rf"(?:\s|{_WRAP.pattern})*")
_TAG = _any_of([*_BY_TAG, *_CLOSES, *_TRAILERS])

# What special tokens look like, and tags whose name speaks of thinking.
_CONTROL = re.compile(
    r"<[|\uff5c][^\s<>]{1,60}>|<[^\s<>]{1,60}[|\uff5c]>|\[\|\w{1,60}\|\]|◁/?\w{1,60}▷|[<\[](?:unused|SPECIAL_)\d+[>\]]"
    r"|</?[\w:-]{0,30}(?i:think|thought|scratch_?pad|reflection|monologue)[\w:-]{0,30}>"
    r"|\[/?[A-Z_ ]{0,30}(?:THINK|THOUGHT|REASONING)[A-Z_ ]{0,30}\]"
)


def split(text: str, *, cut: bool = False) -> Split:
    """Separate the thinking from the answer. `cut` says that the text may stop in the middle of a marker."""
    family, thinking_start = _opening(text)
    closers = _CLOSES
    if family is not None:
        if not any(marker in text for marker in (*family.closes, *family.last_words)):
            return _unfinished(text, thinking_start)
        closers = [*_CLOSES, *family.last_words]

    # The last closing marker counts, since the thinking may quote one.
    thinking_end, closer = max((text.rfind(marker), marker) for marker in closers)
    start = thinking_end + len(closer) if thinking_end >= 0 else 0
    if _OPENING_TAG.search(text, start):
        return _unfinished(text, thinking_start)

    thinking = _without_tags(text[thinking_start : max(thinking_end, 0)])
    start, end = _unwrapped(text, start)
    answer = text[start:end]
    if cut and answer and any(marker.startswith(answer) for marker in _MARKERS):
        return Split(thinking or answer, end, end, unfinished=True)
    return Split(thinking, start, end)


def unknown_markup(answer: str) -> str | None:
    """Find control markup that is left in an answer. It may mark thinking in a way that the table lacks."""
    found = _CONTROL.search(answer)
    return found[0] if found else None


def has_markup(text: str) -> bool:
    """Tell quickly whether a text holds any marker, known or not."""
    return bool(_TAG.search(text) or _FIRST_WORDS.match(text) or _CONTROL.search(text))


def opened_by(prompt: str) -> str:
    """Give the marker with which a chat template has opened the thinking at the prompt's end, or an empty string."""
    prompt = prompt.rstrip()
    markers = [*_BY_TAG, *(words for words in _BY_WORDS if not words[-1].isalpha())]
    return next((marker for marker in markers if prompt.endswith(marker)), "")


def is_marker(token: str) -> bool:
    """Tell whether a special token is one of the markers, or a part of one."""
    return any(token in marker for marker in _MARKERS)


def switched_off(template: str) -> dict[str, Any]:
    """Give the variables that make a chat template ask for as little thinking as its family allows."""
    families = [family for tag, family in _BY_TAG.items() if tag in template]
    return {name: value for family in families for name, value in family.off.items()}


def _opening(text: str) -> tuple[Family | None, int]:
    """Find the family whose marker opens the thinking, and the end of that marker if it is made of words."""
    if words := _FIRST_WORDS.match(text):
        return _BY_WORDS[words[1]], words.end()
    tag = _OPENING_TAG.match(text.lstrip())
    return (_BY_TAG[tag[0]] if tag else None), 0


def _unfinished(text: str, thinking_start: int) -> Split:
    # A bare marker is kept, as the sign that the model had begun to think.
    return Split(_without_tags(text[thinking_start:]) or text.strip(), len(text), len(text), unfinished=True)


def _without_tags(thinking: str) -> str:
    return _TAG.sub("", thinking).strip()


def _unwrapped(text: str, start: int) -> tuple[int, int]:
    """Find the bounds of what follows `start`, less the space and the tags around it."""
    if leading := _LEADING_WRAPS.match(text, start):
        start = leading.end()
    end = len(text)
    while end > start:
        if text[end - 1].isspace():
            end -= 1
        elif text.endswith(_TRAILERS, start, end):
            end -= max(len(tag) for tag in _TRAILERS if text.endswith(tag, start, end))
        else:
            break
    return start, end
