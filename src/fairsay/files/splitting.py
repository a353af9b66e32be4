"""Text into rows of cells.

The usual CSV readers drop a stray quote, or let it swallow the rows after it. Here a quote is syntax only where it
closes at the end of a cell, and is text anywhere else.
"""

import re
from collections.abc import Iterator

from fairsay.files.header import GridRow
from fairsay.files.limits import MOST_COLUMNS

NO_SEPARATOR = "\ud800"  # No decoded text holds it.


def split_rows(
    text: str, separator: str, *, quotes: bool, multiline: dict[int, str] | None = None
) -> Iterator[GridRow]:
    """Yield the rows, passing over blank lines. `multiline` collects the source of those that span lines."""
    next_line = re.compile(rf"([\s{re.escape(separator)}]*[\r\n])?([^\r\n]*)")
    cell = _cell_pattern(separator)
    position, line = 0, 1
    while position < len(text) and (found := next_line.match(text, position)):
        gap, content = found.groups("")
        line += 1 if gap == "\n" else _count_breaks(gap)
        if not (quotes and '"' in content):
            position = found.end()
            yield GridRow(line, content.split(separator, MOST_COLUMNS))
            continue
        cells, position = _quoted_row(text, found.start(2), separator, cell)
        yield GridRow(line, cells)
        if position > found.end():
            source = text[found.start(2) : position]
            if multiline is not None:
                multiline[line] = source
            line += _count_breaks(source)


def _cell_pattern(separator: str) -> re.Pattern[str]:
    """Match one cell: in quotes with quotes doubled, in quotes with backslash escapes, or bare."""
    padding = "" if separator == " " else " *+"
    end = rf"{padding}(?={re.escape(separator)}|[\r\n]|\Z)"
    doubled = rf'{padding}"((?>(?:[^"]++|"")*))"{end}'
    escaped = rf'{padding}"((?>(?:[^"\\]++|\\.)*))"{end}'
    return re.compile(rf"{doubled}|{escaped}|([^\r\n{re.escape(separator)}]*+)")


def _quoted_row(text: str, position: int, separator: str, cell: re.Pattern[str]) -> tuple[list[str], int]:
    """Return the cells of the row that starts at `position`, and where it ends."""
    cells: list[str] = []
    while len(cells) <= MOST_COLUMNS and (found := cell.match(text, position)):
        doubled, escaped, bare = found.groups()
        if doubled is not None:
            cells.append(doubled.replace('""', '"'))
        elif escaped is not None:
            cells.append(re.sub(r'\\(["\\])', r"\1", escaped))
        else:
            cells.append(bare)
        position = found.end()
        if not text.startswith(separator, position):
            break
        position += 1
    return cells, position


def _count_breaks(text: str) -> int:
    """Count line ends, of which CR LF is one, and so is the CR CR LF of a careless writer on Windows."""
    return text.count("\n") + text.count("\r") - text.count("\r\n") - text.count("\r\r\n")
