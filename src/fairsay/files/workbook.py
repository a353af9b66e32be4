"""xlsx."""

import logging
from bisect import bisect_right
from datetime import date, datetime, time
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairsay.core.errors import UsageError, first_line
from fairsay.files.header import HEADER_SEARCH, GridRow, filled_rows, from_grid, header_candidates, is_filled
from fairsay.files.layout import Layout
from fairsay.files.sheet import Sheet
from fairsay.files.xlsx_parts import prepare

log = logging.getLogger(__name__)


def from_workbook(raw: bytes, layout: Layout) -> Sheet:
    """Read the sheet that `layout` names, or the only one with a text column."""
    try:
        with CalamineWorkbook.from_filelike(prepare(raw)) as book:
            grids = {name: _grid(book.get_sheet_by_name(name)) for name in _sheet_names(book, layout)}
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # The zip, XML and workbook readers each raise their own.
        raise UsageError("it is not an xlsx workbook, or it is damaged.", excerpt=first_line(error)) from None
    return from_grid(_choose({name: grid for name, grid in grids.items() if grid}, layout), layout)


def _sheet_names(book: CalamineWorkbook, layout: Layout) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not layout.sheet:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    named = [name for name in names if name.casefold() == layout.sheet.casefold()]
    if not named:
        raise UsageError(f"name one of its sheets with --sheet: {', '.join(names)}.")
    return named


def _grid(sheet: CalamineSheet) -> list[GridRow]:
    """Return the sheet's filled rows, without its empty columns."""
    if sheet.start is None:
        return []
    numbered = enumerate(sheet.iter_rows(), start=1)  # From the first row, but from the first filled column.
    rows = filled_rows(GridRow(line, cells) for line, cells in numbered if cells.count("") < len(cells))
    lines = [row.line for row in rows]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        # A cell merged down a column stands for each of its rows that holds something else.
        first, place = bisect_right(lines, top), left - sheet.start[1]
        if lines[first : first + 1] == [top + 1] and 0 <= place < sheet.width:
            for row in rows[first + 1 : bisect_right(lines, bottom + 1)]:
                row.cells[place] = rows[first].cells[place]
    used = [place for place in range(sheet.width) if any(is_filled(row.cells[place]) for row in rows)]
    return [GridRow(line, [_value(cells[place]) for place in used]) for line, cells in rows]


def _value(cell: Any) -> Any:
    """Undo calamine's types: blank is an empty string, every number a float, and midnight a date."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    if type(cell) is date:
        return datetime.combine(cell, time())
    return None if cell == "" else cell


def _choose(grids: dict[str, list[GridRow]], layout: Layout) -> list[GridRow]:
    if len(grids) <= 1:
        return next(iter(grids.values()), [])
    headers = {name: header_candidates(grid[:HEADER_SEARCH], layout) for name, grid in grids.items()}
    names = [name for name, rows in headers.items() if rows]
    if len(names) > 1:  # A sheet of notes is often headed "Comments".
        names = [name for name in names if header_candidates(headers[name], layout, last_name=False)]
    if len(names) != 1:
        raise UsageError(f"name one of its sheets with --sheet: {', '.join(grids)}.")
    log.warning("Reading the sheet %r, the only one with a text column.", names[0])
    return grids[names[0]]
