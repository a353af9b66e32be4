"""CSV, TSV and plain text: whether a file is a table, and what its separator is."""

import logging
import re
from itertools import islice
from statistics import mode

from fairsay.core.errors import UsageError
from fairsay.files.header import HEADER_SEARCH, GridRow, choose_header, filled_rows, from_grid, header_candidates
from fairsay.files.layout import Layout
from fairsay.files.shapes import TEXT_NAMES
from fairsay.files.sheet import Sheet, plain_name
from fairsay.files.splitting import NO_SEPARATOR, split_rows

log = logging.getLogger(__name__)

SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}
_COLUMN_NAMES = (*TEXT_NAMES, "id", "label", "gold", "context", "document", "question", "messages")

Tops = dict[str, list[GridRow]]  # A file's first rows, as each separator would split them.


def from_text(text: str, layout: Layout, *, is_table: bool) -> Sheet:
    """Read a table, or else a text from each line. `is_table` says that the file's extension is a table's."""
    separator = _SEPARATOR_NAMES.get(layout.separator.lower(), layout.separator)
    if hint := re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', text, re.IGNORECASE):  # Excel's first line.
        text, separator = text[hint.end() :], separator or hint[1]
    if len(separator) > 1:
        raise UsageError("--separator takes one character, `tab` or `none`.")
    tops = {each: _top(text, each, layout) for each in ([separator] if separator else [NO_SEPARATOR, *SEPARATORS])}
    if not (is_table or layout.text_column or layout.header_row > 0 or _is_table(tops, separator, layout)):
        if not separator:
            _warn_of_columns(tops, layout)
        lines = filled_rows(split_rows(text, NO_SEPARATOR, quotes=False))
        return Sheet(["text"], [row.cells for row in lines], [row.line for row in lines])
    separator = separator or _find_separator(tops, layout)
    multiline: dict[int, str] = {}
    rows = filled_rows(split_rows(text, separator, quotes=layout.quotes != "none", multiline=multiline))
    sheet = from_grid(rows, layout)
    if multiline and layout.quotes == "auto":
        _refuse_swallowed_rows(sheet, multiline, separator)
    return sheet


def _top(text: str, separator: str, layout: Layout) -> list[GridRow]:
    rows = split_rows(text, separator, quotes=layout.quotes != "none")
    first = islice(rows, max(layout.header_row, 0) + 100 * HEADER_SEARCH)
    return list(islice((row for row in first if row.line >= layout.header_row and row.filled), HEADER_SEARCH))


def _is_table(tops: Tops, separator: str, layout: Layout) -> bool:
    """Tell whether a file of no known type is a table, by the given separator or by a header on its first line."""
    if separator:
        return separator != NO_SEPARATOR or bool(header_candidates(tops[separator][:1], layout))
    if layout.header_row == 0:
        return False
    for each, top in tops.items():
        if _starts_with_names(top, layout):
            names = top[0].cells
            known = sum(plain_name(name) in _COLUMN_NAMES for name in names)
            if known > 1 or "text" in map(str.strip, names) or not _is_prose(top, each):
                return True
    return False


def _starts_with_names(top: list[GridRow], layout: Layout) -> bool:
    if not header_candidates(top[:1], layout):
        return False
    return len(top[0].cells) > 1 and all(len(cell.split(maxsplit=3)) < 4 for cell in top[0].cells)


def _is_prose(top: list[GridRow], separator: str) -> bool:
    """Tell punctuation from a separator: people put a space after a comma, and programs do not."""

    def is_punctuated(row: GridRow) -> bool:
        return all(cell.startswith(" ") or not cell for cell in row.cells[1:])

    return separator in ",;" and (is_punctuated(top[0]) or all(map(is_punctuated, top[1:] or top)))


def _warn_of_columns(tops: Tops, layout: Layout) -> None:
    """Say so if lines that are read whole look like a table's rows, whose labels the model would see."""
    for separator in SEPARATORS:
        top = tops[separator]
        widths = [len(row.cells) for row in top]
        width = mode(widths or [1])
        rows = [row for row in top if len(row.cells) == width]
        if width == 1 or len(rows) <= len(top) / 2:
            continue
        if _starts_with_names(top, layout) or not _is_prose(rows, separator):
            log.warning(
                "Each line is read whole as one text, but the lines look like %d columns. If they are, give "
                "--separator %s, with --header-row 0 and --text-column NUMBER if there is no header. "
                "If not, --separator none says so.",
                width,
                "tab" if separator == "\t" else repr(separator),
            )
            return


def _find_separator(tops: Tops, layout: Layout) -> str:
    """Return the separator that reveals the header, or else the one that gives every row the same width."""
    if layout.header_row != 0:
        searched = 1 if layout.header_row > 0 else HEADER_SEARCH
        found = [(row, each) for each, top in tops.items() for row in header_candidates(top[:searched], layout)]
        if found:
            header = choose_header([row for row, _ in found])
            # `text,` is one name under any separator, but only a comma explains the rows below it.
            fitting = [(row, each) for row, each in found if (row.line, row.width) == (header.line, header.width)]
            return max(fitting, key=lambda pair: len(pair[0].cells))[1]
    widths = {each: [len(row.cells) for row in top] or [0] for each, top in tops.items()}
    even = [each for each in tops if min(widths[each]) == max(widths[each]) > 1]
    if layout.header_row < 0:  # No header can be found, and this only shapes the message that says so.
        return even[0] if even else ","
    if layout.header_row > 0:
        return even[0] if even else max(tops, key=lambda each: widths[each][0])
    if len(even) > 1:
        raise UsageError(f"both {even[0]!r} and {even[1]!r} could be the separator. Name one with --separator.")
    if not even and layout.text_column not in ("", "text"):
        raise UsageError("its rows differ in width. Name the separator with --separator.")
    return even[0] if even else NO_SEPARATOR


def _refuse_swallowed_rows(sheet: Sheet, multiline: dict[int, str], separator: str) -> None:
    """Two stray quotes make valid CSV of one cell with whole rows inside it."""

    def shape(cell: str | None) -> str:
        return re.sub(r"\d+", "0", (cell or "")[:1000].strip().lower())

    single = [row for line, row in zip(sheet.lines, sheet.rows, strict=True) if line not in multiline][:1000]
    first_shapes = {shape(row[0]) for row in single} - {""}
    last_shapes = {shape(row[-1]) for row in single} - {""}

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        is_wide = len(cells) >= len(sheet.columns) > 1
        return is_wide and (shape(cells[0]) in first_shapes or shape(cells[-1]) in last_shapes)

    for line, source in multiline.items():
        if single and line >= sheet.lines[0] and all(is_row(found[0]) for found in re.finditer(r"[^\r\n]+", source)):
            raise UsageError(
                f"a quote on line {line} opens a cell that holds what look like further rows. Give --quotes none "
                "if quotes are plain text in this file, or --quotes standard if the cell is meant."
            )
