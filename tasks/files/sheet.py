"""A file's rows and columns, whatever its format."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fairsay.tasks.files.layout import Layout
from fairsay.tasks.method.errors import UsageError

log = logging.getLogger(__name__)

MOST_BYTES = 512 * 2**20
MOST_ROWS = 2_000_000
HEADER_SEARCH = 30
TEXT_NAMES = tuple(
    "text claim comment commenttext sentence statement content message post tweet body continuation answer "
    "response output".split()
)

Line = tuple[int, list[Any]]  # A row, and its number in the file.


@dataclass
class Sheet:
    columns: list[str]
    rows: list[list[Any]]
    lines: Sequence[int] = ()
    types: Any = None  # The Arrow schema, where the source has one.

    def line(self, index: int) -> str:
        return f"line {self.lines[index]}" if self.lines else f"row {index + 1}"


def of_texts(texts: Sequence[str], **shared: str | None) -> Sheet:
    given = {name: value for name, value in shared.items() if value is not None}
    return Sheet(["text", *given], [[text, *given.values()] for text in texts])


def as_text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, float):
        return "" if cell != cell else repr(cell).removesuffix(".0")
    return "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def plain_name(name: Any) -> str:
    """Without case, spacing and punctuation, which people do not mean."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", as_text(name)).casefold())


def names_text(cells: Iterable[Any], layout: Layout) -> bool:
    wanted = (
        (plain_name(layout.text_column),) if layout.text_column and not layout.text_column.isdigit() else TEXT_NAMES
    )
    # A sentence such as "Message!" is no column name.
    return any(
        plain_name(cell) in wanted and not re.search(r"[.!,;|\t]\s*$|^\s*[,;|]", as_text(cell)) for cell in cells
    )


def filled(cells: Iterable[Any]) -> int:
    return sum(cell is not None and (not isinstance(cell, str) or bool(cell.strip())) for cell in cells)


def from_grid(grid: list[Line], layout: Layout) -> Sheet:
    """Find the header among rows that may start with titles, and square the rest to it."""
    rows = [(number, cells) for number, cells in grid if filled(cells)]
    if not rows:
        return Sheet([], [])
    if layout.header_row == 0:
        width = max(len(cells) for _, cells in rows)
        columns = ["text"] if width == 1 else [f"column_{number + 1}" for number in range(width)]
    else:
        start = _header_index(rows, layout)
        if start:
            log.warning("The header is on line %d. The %d rows above it are taken for titles.", rows[start][0], start)
        header, rows = rows[start][1], rows[start + 1 :]
        columns = [as_text(cell) for cell in header]
        bare = [name.strip() for name in columns]
        if repeats := {
            n for n, cells in rows if len(bare) > 1 and [as_text(c).strip("\ufeff ") for c in cells] == bare
        }:
            log.warning("Line %d repeats the header. %d such lines are left out.", min(repeats), len(repeats))
            rows = [row for row in rows if row[0] not in repeats]
    width = len(columns)
    if wide := next((row for row in rows if filled(row[1][width:])), None):
        raise UsageError(
            f"line {wide[0]} has {len(wide[1])} cells, and the header has {width}. Put quotes around a cell that "
            "holds the separator, or name the right one with --separator."
        )
    if short := [number for number, cells in rows if len(cells) < width]:
        log.warning(
            "%d rows have fewer cells than the header, first line %d. The rest are empty.", len(short), short[0]
        )
    squared = [cells if len(cells) == width else (cells + [None] * width)[:width] for _, cells in rows]
    return Sheet(columns, squared, [number for number, _ in rows])


def _header_index(rows: list[Line], layout: Layout) -> int:
    if layout.header_row > 0:
        return next((index for index, (number, _) in enumerate(rows) if number >= layout.header_row), len(rows) - 1)
    top = rows[:HEADER_SEARCH]
    found = [index for index, (_, cells) in enumerate(top) if names_text(cells, layout)]
    if not found:
        widest = max(top, key=lambda row: filled(row[1]))[1]
        cells = ", ".join(repr(as_text(cell)[:30]) for cell in widest[:12])
        wanted = repr(layout.text_column) if layout.text_column else "text, claim, comment or the like"
        raise UsageError(
            f"no column is named {wanted}. The first full row is {cells}. Name the column with --text-column, "
            "or say with --header-row 0 that there is no header."
        )
    index = max(found, key=lambda index: filled(top[index][1]))
    # Rows above the header are titles only if they look it. Otherwise they may be data, and the header a mere word.
    number, header = top[index]
    set_apart = index > 0 and top[index - 1][0] < number - 1
    if index and not (set_apart and index < 6) and any(filled(cells) >= filled(header) for _, cells in top[:index]):
        raise UsageError(
            f"line {number} looks like the header, but the lines above it look like data. "
            f"Give --header-row {number}, or --header-row 0 if there is no header."
        )
    return index
