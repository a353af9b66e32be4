"""xlsx."""

import io
import logging
import re
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from fairsay.tasks.files.layout import Layout
from fairsay.tasks.files.sheet import HEADER_SEARCH, MOST_BYTES, Line, Sheet, filled, from_grid, names_text
from fairsay.tasks.method.errors import UsageError, first_line

log = logging.getLogger(__name__)


def from_workbook(raw: bytes, layout: Layout) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise UsageError(f"it holds more than {MOST_BYTES // 2**20} MB. Split it.")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            grids = _grids(raw)
    except UsageError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise UsageError(f"it is no xlsx workbook, or a damaged one ({first_line(error)}).") from None
    grid = _choose(grids, layout)
    width = max((len(cells) for _, cells in grid), default=0)
    used = [column for column in range(width) if any(filled(cells[column : column + 1]) for _, cells in grid)]
    return from_grid([(n, [cells[c] if c < len(cells) else None for c in used]) for n, cells in grid], layout)


def _grids(raw: bytes) -> dict[str, list[Line]]:
    # A formula that no program has computed has no value, and then its own text is all there is.
    values, formulas = (openpyxl.load_workbook(io.BytesIO(raw), data_only=computed) for computed in (True, False))
    grids = {}
    for sheet in values.worksheets:
        rows: dict[int, list[Any]] = {}
        # `iter_rows` would walk a million empty rows that merely have a style.
        for (row, column), cell in sorted(sheet._cells.items()):
            value = _value(cell) if cell.value is not None else formulas[sheet.title].cell(row, column).value
            if value is not None:
                cells = rows.setdefault(row, [])
                cells += [None] * (column - 1 - len(cells)) + [value]
        for merged in sheet.merged_cells.ranges:  # A cell merged down a column stands for each of its rows.
            value = sheet.cell(merged.min_row, merged.min_col).value
            for cells in (rows[row] for row in range(merged.min_row + 1, merged.max_row + 1) if row in rows):
                cells += [None] * (merged.min_col - len(cells))
                cells[merged.min_col - 1] = value
        if rows and (sheet.sheet_state == "visible" or len(values.worksheets) == 1):
            grids[sheet.title] = list(rows.items())
    return grids


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # Shown as 007.
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _choose(grids: dict[str, list[Line]], layout: Layout) -> list[Line]:
    if layout.sheet:
        names = [name for name in grids if name.casefold() == layout.sheet.casefold()]
    else:
        headed = [name for name, grid in grids.items() if any(names_text(c, layout) for _, c in grid[:HEADER_SEARCH])]
        names = headed or list(grids)
    if grids and len(names) != 1:
        raise UsageError(f"name one of its sheets with --sheet: {', '.join(grids)}.")
    if len(grids) > 1 and not layout.sheet:
        log.warning("Reading the sheet %r, the only one with a text column.", names[0])
    return grids[names[0]] if grids else []
