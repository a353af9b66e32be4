"""Rows of cells into a sheet: which row is the header.

It is the first row that names the text column. Only a title, which is narrower, gives way to a later row.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fairsay.core.errors import UsageError
from fairsay.core.words import counted
from fairsay.files.layout import Layout
from fairsay.files.limits import check_size
from fairsay.files.shapes import ANY_LOG, CHAT, LAST_TEXT_NAMES, TEXT_NAMES, find_log
from fairsay.files.sheet import Sheet, as_text, plain_name

log = logging.getLogger(__name__)

HEADER_SEARCH = 30  # How many filled rows are searched.
_LONGEST_NAME = 1000
_MOST_TITLES_APART = 5
_SENTENCE = re.compile(r"[.!,;|\t]\s*$|^\s*[,;|]")  # "Message!" is no column's name.


class NoHeaderError(UsageError):
    """No row names the text column."""


class GridRow(NamedTuple):
    """A row as it stands in a file, before the header is known."""

    line: int
    cells: list[Any]

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(map(is_filled, self.cells))

    @property
    def width(self) -> int:
        """The number of cells up to the last filled one. An unnamed index column, as pandas writes, counts."""
        return max((place for place, cell in enumerate(self.cells, start=1) if is_filled(cell)), default=0)


def is_filled(cell: Any) -> bool:
    """Tell whether a cell holds more than white space."""
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def header_candidates(top: Sequence[GridRow], layout: Layout, *, last_name: bool = True) -> list[GridRow]:
    """Return the rows that name the text column. `last_name` says whether names such as `comments` count."""
    named = [(row, _names(row)) for row in top]

    def rows_with(*wanted: str) -> list[GridRow]:
        return [row for row, names in named if not names.isdisjoint(wanted)]

    if (given := layout.text_column) and not given.isdecimal():
        # The option may be a path into a column's cells, or be meant for another file than this one of reviews.
        return rows_with(plain_name(given)) or rows_with(plain_name(given.partition(".")[0]), "reviewed")
    wanted = (*TEXT_NAMES, *layout.HEADER_NAMES)
    usual = [row for row, names in named if not names.isdisjoint(wanted) or find_log(names)[0]]
    if not last_name:
        return usual
    # "Comments, March" above an empty line is a title, if another row can be the header.
    lines = {row.line for row in top}
    last = [row for row in rows_with(*LAST_TEXT_NAMES) if row.line + 1 in lines or not usual]
    return sorted(usual + last, key=lambda row: row.line) or rows_with(*ANY_LOG["text"], *CHAT["columns"])


def choose_header(candidates: Sequence[GridRow]) -> GridRow:
    """Return the first of the widest candidates. The word `text` alone is no title, so it stands."""
    first = min(candidates, key=lambda row: (row.line, -row.width))
    if first.width == 1 and plain_name(first.cells[0]) == "text":
        return first
    return min(candidates, key=lambda row: (-row.width, row.line))


def filled_rows(grid: Iterable[GridRow]) -> list[GridRow]:
    """Collect the rows that are not blank, and stop as soon as they are past a limit."""
    rows = []
    columns = 0
    for count, row in enumerate(grid):
        if len(row.cells) > columns or count % 1000 == 0:
            columns = max(columns, len(row.cells))
            check_size(rows=count - HEADER_SEARCH, columns=columns)
        if any(map(is_filled, row.cells)):
            rows.append(row)
    return rows


def from_grid(rows: list[GridRow], layout: Layout) -> Sheet:
    """Build a sheet from filled rows that may start with titles."""
    if not rows:
        return Sheet([], [])
    if layout.header_row == 0:
        width = max(len(row.cells) for row in rows)
        return _squared(["text"] if width == 1 else [f"column_{number + 1}" for number in range(width)], rows)
    if layout.header_row > 0:
        header = next((row for row in rows if row.line >= layout.header_row), rows[-1])
    else:
        header = _find_header(rows[:HEADER_SEARCH], layout)
    titles = rows.index(header)
    if titles:
        log.warning("The header is on line %d, below %s taken for titles.", header.line, counted(titles, "row"))
    columns = [as_text(cell) for cell in header.cells]
    return _squared(columns, _without_repeated_header(columns, rows[titles + 1 :]))


def _names(row: GridRow) -> set[str]:
    cells = (cell for cell in map(as_text, row.cells) if len(cell) < _LONGEST_NAME)
    return {plain_name(cell) for cell in cells if not _SENTENCE.search(cell)}


def _find_header(top: list[GridRow], layout: Layout) -> GridRow:
    candidates = header_candidates(top, layout)
    if not candidates:
        fullest = max(top, key=lambda row: row.filled)
        usual = f"{', '.join(layout.HEADER_NAMES[:1] or ['text', 'claim', 'comment'])} or the like"
        wanted = repr(layout.text_column) if layout.text_column else usual
        raise NoHeaderError(
            f"no column is named {wanted}. Name the column with --text-column, or say with --header-row 0 that "
            "there is no header.",
            excerpt=f"The first full row is {', '.join(repr(as_text(cell)[:200]) for cell in fullest.cells[:200])}.",
        )
    header = choose_header(candidates)
    above = top[: top.index(header)]
    if not above or (len(above) <= _MOST_TITLES_APART and above[-1].line < header.line - 1):
        return header
    # With no empty line between, a full row above may be data or the real header, and this one's name a mere word.
    for row in above:
        if row in candidates and row.filled > 1:
            raise UsageError(f"lines {row.line} and {header.line} both look like the header. Give --header-row.")
        if row.filled >= header.filled and row.width >= header.width:
            raise UsageError(
                f"line {header.line} looks like the header, but the lines above it look like data. "
                f"Give --header-row {header.line}, or --header-row 0 if there is no header."
            )
    return header


def _without_repeated_header(columns: list[str], rows: list[GridRow]) -> list[GridRow]:
    """Files that were joined end to end hold their header again."""
    names = [name.strip() for name in columns]

    def is_header(cells: list[Any]) -> bool:
        return as_text(cells[-1]).strip() == names[-1] and [as_text(cell).strip("\ufeff ") for cell in cells] == names

    repeats = {row.line for row in rows if is_header(row.cells)} if len(names) > 1 else set()
    if not repeats:
        return rows
    log.warning("Line %d repeats the header. %d such lines are left out.", min(repeats), len(repeats))
    return [row for row in rows if row.line not in repeats]


def _squared(columns: list[str], rows: list[GridRow]) -> Sheet:
    """Give every row the header's width. A filled cell beyond it is an error."""
    width = len(columns)
    short = []
    for line, cells in rows:
        if len(cells) < width:
            short.append(line)
            cells += [None] * (width - len(cells))
        elif len(cells) > width:
            if any(map(is_filled, cells[width:])):
                raise UsageError(
                    f"line {line} has {len(cells)} cells, and the header has {width}. Put quotes around a cell that "
                    "holds the separator, or name the right one with --separator."
                )
            del cells[width:]
    if short:
        message = "%s fewer cells than the header, first line %d. The rest are empty."
        log.warning(message, counted(len(short), "row has", "rows have"), short[0])
    return Sheet(columns, [row.cells for row in rows], [row.line for row in rows])
