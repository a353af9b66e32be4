"""CSV, TSV and plain text.

The usual readers drop a stray quote, or let it swallow the rows after it. Here a quote is syntax only where it closes
at the end of a cell, and is text anywhere else.
"""

import re
from collections.abc import Iterator
from itertools import islice

from fairsay.tasks.files.layout import Layout
from fairsay.tasks.files.sheet import HEADER_SEARCH, MOST_ROWS, Line, Sheet, filled, from_grid, names_text
from fairsay.tasks.method.errors import UsageError

SEPARATORS = ("\t", ";", ",", "|")
_NO_SEPARATOR = "\ud800"  # No decoded text holds it.
_BREAK = re.compile(r"\r*\n|\r")
_NAMES = {"tab": "\t", "\\t": "\t", "none": _NO_SEPARATOR}


def from_text(text: str, layout: Layout, *, is_table: bool) -> Sheet:
    separator = _NAMES.get(layout.separator.lower(), layout.separator)
    if hint := re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', text, re.IGNORECASE):  # Excel's own first line.
        text, separator = text[hint.end() :], separator or hint[1]
    if len(separator) > 1:
        raise UsageError("--separator is one character, `tab` or `none`.")
    if not (is_table or separator or layout.text_column or _has_header(text, layout)):
        lines = [(number, line) for number, line in enumerate(_BREAK.split(text), start=1) if line.strip()]
        return Sheet(["text"], [[line] for _, line in lines], [number for number, _ in lines])
    separator = separator or _find_separator(text, layout)
    spans: list[tuple[int, str]] = []
    grid = list(islice(_rows(text, separator, layout, spans), 2 * MOST_ROWS + 1))
    sheet = from_grid(grid, layout)
    if layout.quotes == "auto":
        _refuse_swallowed_rows(sheet, spans, separator)
    return sheet


def _rows(text: str, separator: str, layout: Layout, spans: list[tuple[int, str]]) -> Iterator[Line]:
    """`spans` collects the rows that take more than one line."""
    end = rf"(?={re.escape(separator)}|[\r\n]|\Z)"
    blank = "" if separator == " " else " *+"
    quoted = rf'{blank}"((?:[^"]++|"")*+)"{blank}{end}|{blank}"((?:[^"\\]++|\\.)*+)"{blank}{end}'
    cell = re.compile(rf"(?:{'(?!)()()' if layout.quotes == 'none' else quoted})|([^\r\n{re.escape(separator)}]*+)")
    position, number = 0, 1
    while position < len(text):
        start, cells = position, []
        while found := cell.match(text, position):
            doubled, escaped, bare = found.groups()
            if doubled is not None:
                cells.append(doubled.replace('""', '"'))
            else:
                cells.append(bare if escaped is None else re.sub(r'\\(["\\])', r"\1", escaped))
            position = found.end()
            if not text.startswith(separator, position):
                break
            position += 1
        yield number, cells
        if breaks := len(_BREAK.findall(text, start, position)):
            spans.append((number, text[start:position]))
        number += breaks + 1
        position = line_end.end() if (line_end := _BREAK.match(text, position)) else position


def _top(text: str, separator: str, layout: Layout) -> list[Line]:
    rows = (row for row in _rows(text, separator, layout, []) if filled(row[1]))
    return [row for row in islice(rows, max(layout.header_row, 0) + HEADER_SEARCH) if row[0] >= layout.header_row]


def _has_header(text: str, layout: Layout) -> bool:
    """Whether a file of no known type is a table: its first row has several cells, and one names the text."""
    firsts = (cells for separator in SEPARATORS for _, cells in _top(text, separator, layout)[:1])
    names = (cells for cells in firsts if len(cells) > 1 and all(len(cell.split()) < 4 for cell in cells))
    return any(names_text(cells, layout) for cells in names)


def _find_separator(text: str, layout: Layout) -> str:
    tops = {
        separator: [cells for _, cells in _top(text, separator, layout)] for separator in (_NO_SEPARATOR, *SEPARATORS)
    }
    if layout.header_row != 0:
        headers = {
            separator: max((len(cells) for cells in rows if names_text(cells, layout)), default=0)
            for separator, rows in tops.items()
        }
        if max(headers.values()):
            return max(headers, key=lambda separator: headers[separator])
    # With no name to go by, a separator gives every row the same width.
    even = [s for s, rows in tops.items() if rows and len(rows[0]) > 1 and len({len(cells) for cells in rows}) == 1]
    if layout.header_row < 0:  # No header can be found, and this only shapes the message that says so.
        return even[0] if even else ","
    if len(even) > 1 and layout.header_row == 0:
        raise UsageError(f"both {even[0]!r} and {even[1]!r} could part its cells. Name one with --separator.")
    if not even and layout.header_row > 0:
        return max(tops, key=lambda separator: len(tops[separator][0]) if tops[separator] else 0)
    if not even and layout.text_column not in ("", "text"):
        raise UsageError("its rows differ in width. Name the separator with --separator.")
    return even[0] if even else _NO_SEPARATOR


def _refuse_swallowed_rows(sheet: Sheet, spans: list[tuple[int, str]], separator: str) -> None:
    """Two stray quotes make valid CSV of one cell with whole rows inside it."""

    def shape(cell: object) -> str:
        return re.sub(r"\d+", "0", str(cell or "").strip().lower())

    multiline = {number for number, _ in spans}
    single = [row for number, row in zip(sheet.lines, sheet.rows, strict=True) if number not in multiline][:1000]
    shapes = [{shape(row[column]) for row in single} - {""} for column in range(len(sheet.columns))]

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return len(cells) >= len(shapes) > 1 and (shape(cells[0]) in shapes[0] or shape(cells[-1]) in shapes[-1])

    for number, source in spans:
        if number >= min(sheet.lines[:1], default=0) and all(map(is_row, filter(None, _BREAK.split(source)))):
            raise UsageError(
                f"a quote on line {number} opens a cell that holds what look like further rows. Give --quotes none "
                "if quotes are plain text in this file, or --quotes standard if the cell is meant."
            )
