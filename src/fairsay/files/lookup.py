"""Finding a column by its name, its number, or a path into nested objects such as `data.text` or `passages.*.text`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from fairsay.core.errors import UsageError
from fairsay.files.limits import MOST_LEVELS
from fairsay.files.notation import parsed
from fairsay.files.sheet import Sheet, as_text, plain_name

_MOST_LISTED = 200
_SAMPLED = 20  # The rows, and the members of a list, in which paths are looked for.


class Column(NamedTuple):
    """A column of a sheet, or a field inside its cells."""

    name: str
    place: int
    path: tuple[str, ...] = ()

    @property
    def field(self) -> str:
        """The plain name of the column, or of the last field in its path."""
        return plain_name(self.path[-1] if self.path else self.name)

    def cell(self, row: Sequence[Any]) -> Any:
        """Return the column's value in a row, or None where the row lacks the field."""
        return at(row[self.place], self.path) if self.path else row[self.place]


def find_column(sheet: Sheet, given: str, usual: Sequence[str], option: str) -> Column | None:
    """Return the column that the user gave with `option`, or else the one with a usual name, if there is one.

    The first usual name wins over the others. Two other matches are an error.
    """
    if given and sheet.columns.count(given) == 1:
        return Column(given, sheet.columns.index(given))
    if given.isdecimal() and 0 < int(given) <= len(sheet.columns):
        return Column(sheet.columns[int(given) - 1], int(given) - 1)
    if given and (nested := _nested(sheet, given)):
        return nested
    matches = _named(sheet, [plain_name(given)]) if given else _named(sheet, usual[:1]) or _named(sheet, usual)
    if len(matches) > 1:
        names = " and ".join(repr(column.name) for column in matches[:2])
        raise column_error(sheet, f"The columns {names} both match.", option)
    if given and not matches:
        raise column_error(sheet, f"There is no column {given!r}.", option)
    return matches[0] if matches else None


def given_column(sheet: Sheet, given: str, option: str) -> Column:
    """Return the column that the user gave with `option`."""
    if column := find_column(sheet, given, [], option):
        return column
    raise column_error(sheet, "A column's name is empty.", option)


def column_error(sheet: Sheet, problem: str, option: str) -> UsageError:
    """Build an error that asks for a column, and lists those of the sheet in its excerpt."""
    lengths = dict.fromkeys(sheet.columns if not sheet.rows else [], 0)
    for place, name in enumerate(sheet.columns):
        for path, value in (found for row in sheet.rows[:_SAMPLED] for found in _paths(name, row[place])):
            lengths[path] = max(lengths.get(path, 0), len(as_text(value).split(maxsplit=100)))
    wordiest = set(sorted(lengths, key=lengths.__getitem__, reverse=True)[:_MOST_LISTED])
    listed = ", ".join(repr(path) for path in lengths if path in wordiest)
    listed += f", and {len(lengths) - len(wordiest):,} with fewer words" if len(lengths) > len(wordiest) else ""
    return UsageError(f"{problem} Name one with {option}, or give its number.", excerpt=f"The columns are {listed}.")


def _named(sheet: Sheet, names: Sequence[str]) -> list[Column]:
    return [Column(name, place) for place, name in enumerate(sheet.columns) if plain_name(name) in names]


def _nested(sheet: Sheet, given: str) -> Column | None:
    for place, name in enumerate(sheet.columns):
        if given.startswith(f"{name}."):
            column = Column(given, place, tuple(given.removeprefix(f"{name}.").split(".")))
            if any(column.cell(row) is not None for row in sheet.rows):
                return column
    return None


def at(value: Any, path: Sequence[str]) -> Any:
    """Follow a path. `*` takes the rest of the path from every member of a list that has it, and a text whole."""
    if not path:
        return value
    value, key, rest = parsed(value), path[0], path[1:]
    if isinstance(value, dict):
        return at(value.get(key), rest)
    if isinstance(value, list):
        if key == "*":
            members = (
                member if member is ... or isinstance(parsed(member), str) else at(member, rest) for member in value
            )
            return [member for member in members if member is not None] or (None if value else [])
        with suppress(ValueError, IndexError):
            return at(value[int(key)], rest)
    return None


def _paths(name: str, value: Any, level: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each plain value inside a cell with its path. That of a list takes all its members, and not the first."""
    if not value or not isinstance(value, dict | list) or level == MOST_LEVELS:
        yield name, value
        return
    for key, member in value.items() if isinstance(value, dict) else (("*", each) for each in value[:_SAMPLED]):
        yield from _paths(f"{name}.{key}", member, level + 1)
