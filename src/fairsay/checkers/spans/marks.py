"""The marks at the start of a line: those of a quotation, a heading or a list's item."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_SPACE = re.compile(r"[\s\ufeff]*")
_MARK = re.compile(
    r"(?P<quote>>(?!=|[^\w\s]?\d))"  # In ">90%" it means "more than".
    r"|(?:(?P<bullet>[-+*•◦▪‣–])|(?P<hashes>#{1,6})|(?P<number>[0-9]{1,3})[.)]|\[[ xX]\])(?=\s|$)"
)
# These number an item too, but stay among its words.
_COUNTER = re.compile(
    r"[*_]{0,3}(?:\(?(?P<count>[0-9]{1,3}|[A-Za-z]|[ivx]{2,4})[.)]"
    r"|(?P<noun>[A-Z][a-z]+) (?P<nth>[0-9]{1,2})[*_]{0,3}[:.])[*_]{0,3}(?=\s|$|(?<=[0-9][.)])[A-Z])"
)
_BEFORE_A_COUNTER = re.compile(r"[-+*•◦▪‣–#>\s\ufeff]*(?<![*])")
_ROMAN = "i ii iii iv v vi vii viii ix x".split()


class Counter(NamedTuple):
    """An item's place in a list. `style` is "1", "a", "A", "i" or a noun such as "Step"; for a bullet, the bullet."""

    style: str
    number: int = 0

    def moved(self, by: int) -> "Counter":
        """Return the counter of an item before or after this one."""
        return Counter(self.style, self.number + by)


class Marks(NamedTuple):
    """What the start of a line says about it."""

    length: int  # Of all that comes before its words.
    indent: int  # The column of its item's mark, or else of its words.
    item: Counter | None
    heading_level: int
    is_quoted: bool


def counters(lines: Iterable[str]) -> set[Counter]:
    """Collect all that may number an item. A number is a list's only if the text also has its neighbour."""
    return {counter for line in lines if (counter := _counter(line, _end(_BEFORE_A_COUNTER, line, 0)))}


def read_marks(line: str, known: set[Counter]) -> Marks:
    """Read a line's marks. `known` are the counters of the whole text."""

    def is_listed(counter: Counter) -> bool:
        return counter.moved(-1) in known or counter.moved(1) in known

    item, level, is_quoted = None, 0, False
    place = indent = _end(_SPACE, line, 0)
    while mark := _MARK.match(line, place):
        after = _end(_SPACE, line, mark.end())
        if mark["number"]:
            counter = Counter("1", int(mark["number"]))
            # The "42." of an answer is no mark, and neither is a second number.
            if (item and item.number) or not (is_listed(counter) or (counter.number == 1 and after < len(line))):
                break
            item = counter
        elif level:
            break
        elif mark["bullet"]:
            item = item or Counter(mark["bullet"])
        elif mark["hashes"]:
            level = len(mark["hashes"])
        elif mark["quote"]:
            is_quoted = True
        place = after
        indent = indent if item else place
    if not item and (kept := _counter(line, place)) and is_listed(kept):
        item = kept
    return Marks(place, len(line[:indent].expandtabs(4)), item, level, is_quoted)


def _counter(line: str, place: int) -> Counter | None:
    found = _COUNTER.match(line, place)
    if found is None:
        return None
    count = found["count"]
    if found["noun"]:
        return Counter(found["noun"], int(found["nth"]))
    if count.isdigit():
        return Counter("1", int(count))
    if count in _ROMAN:
        return Counter("i", _ROMAN.index(count) + 1)
    return Counter("a" if count.islower() else "A", ord(count.lower()) - ord("a") + 1) if len(count) == 1 else None


def _end(pattern: re.Pattern[str], line: str, place: int) -> int:
    found = pattern.match(line, place)
    return found.end() if found else place
