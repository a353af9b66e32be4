"""The input's rows with their results, in the format that a file's extension names."""

import csv
import gzip
import io
import json
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time
from pathlib import Path
from typing import Any, BinaryIO, cast

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError
from fairsay.core.words import counted
from fairsay.files.sheet import PREFIX, Sheet, as_text
from fairsay.files.text import inert

log = logging.getLogger(__name__)

COLUMNS = ["verdict", "outcome", "score", "suspicious", "fact", "category", "explanation"]
OPTIONAL_COLUMNS = [
    *("review", "reviewed", "escalated", "explained_after_verdict", "reason", "scores"),
    *("source", "source_narrowed", "spans"),
]
CHECKER = "checker"  # A file's last column, which names the checker that made it.
XLSX_ROWS, XLSX_CHARACTERS = 1_048_575, 32_767
# Characters that XML cannot hold, and text that looks like the format's escape for one.
_XLSX_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def with_results(sheet: Sheet, columns: Sequence[str], results: Sequence[Sequence[Any]]) -> Sheet:
    """Return the sheet with the results in further columns."""
    rows = [[*row, *result] for row, result in zip(sheet.rows, results, strict=True)]
    return Sheet([*sheet.columns, *result_names(sheet.columns, columns)], rows, types=sheet.types)


def result_names(theirs: Sequence[object], ours: Sequence[str]) -> list[str]:
    """Name our columns, with a prefix where the user has a column of the same name."""
    taken = {str(name).strip().casefold() for name in theirs}
    names = []
    for name in ours:
        while name in taken:
            name = PREFIX + name
        names.append(name)
    return names


def check_target(out: Path, inputs: Sequence[Path], sheet: Sheet | None = None) -> None:
    """Refuse, before any call is paid for, an output that could not be written."""
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UsageError(f"{out} is an input too. Name another file for the output.")
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise UsageError(f"Cannot write {out}: it must be a file in a folder that exists and can be written.")
    if sheet is None:
        return
    if not has_format(out):
        raise UsageError(f"Cannot tell a format from {out.name}. End it in one of: {', '.join(_WRITERS)}, .html.")
    if _extension(out) == ".xlsx":
        longest = max((len(cell) for row in sheet.rows for cell in row if isinstance(cell, str)), default=0)
        if len(sheet.rows) > XLSX_ROWS or longest > XLSX_CHARACTERS:
            raise UsageError(
                f"The input does not fit in xlsx, which holds {XLSX_ROWS:,} rows and {XLSX_CHARACTERS:,} characters a "
                "cell. Give an --out that ends in .csv."
            )


def has_format(out: Path) -> bool:
    """Tell whether an output's extension names a format that can be written."""
    return _extension(out) in _WRITERS or is_page(out)


def is_page(out: Path) -> bool:
    """Tell whether an output is to be a web page."""
    return _extension(out) in (".html", ".htm")


def is_spreadsheet(out: Path) -> bool:
    """Tell whether an output's cells are for people to read, and can hold no list."""
    return _extension(out) in (".csv", ".tsv", ".xlsx")


def write(sheet: Sheet, out: Path) -> None:
    """Write a sheet in the format of the extension."""
    with writing(out) as file:
        _WRITERS[_extension(out)](sheet, file)


@contextmanager
def writing(out: Path) -> Iterator[io.BufferedIOBase]:
    """Open an output that is written whole or not at all, and zipped if its name ends in .gz."""
    open_file = gzip.open if out.suffix.lower() == ".gz" else open
    try:
        with atomically(out) as draft, open_file(draft, "wb") as file:
            yield file
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. The replies are kept.") from None


def unique_names(columns: Sequence[str]) -> list[str]:
    """Add its number to each repeated name, for formats that key by name and would lose the column."""
    given = set(columns)
    names: dict[str, None] = {}
    for number, name in enumerate(columns, start=1):
        unique = name
        while unique in names or (unique != name and unique in given):
            unique += f"_{number}"
        names[unique] = None
    return list(names)


def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _delimited(separator: str) -> Callable[[Sheet, io.BufferedIOBase], None]:
    def write(sheet: Sheet, file: io.BufferedIOBase) -> None:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        text = io.TextIOWrapper(cast(BinaryIO, file), "utf-8-sig", errors="replace", newline="")
        rows = ([inert(as_text(cell)) for cell in row] for row in [sheet.columns, *sheet.rows])
        # All in quotes: a spreadsheet that splits at semicolons must not find a formula after one.
        csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
        text.detach()

    return write


def _records(sheet: Sheet) -> Iterator[bytes]:
    names = unique_names(sheet.columns)
    for row in sheet.rows:
        cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        record = json.dumps(dict(zip(names, cells, strict=True)), ensure_ascii=False, default=as_text)
        yield record.encode(errors="backslashreplace")


def _json_lines(sheet: Sheet, file: io.BufferedIOBase) -> None:
    file.writelines(record + b"\n" for record in _records(sheet))


def _json(sheet: Sheet, file: io.BufferedIOBase) -> None:
    file.write(b"[\n" + b",\n".join(_records(sheet)) + b"\n]\n")


def _parquet(sheet: Sheet, file: io.BufferedIOBase) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(place: int) -> pa.Array:
        cells = [row[place] for row in sheet.rows]
        if sheet.types and place < len(sheet.types) and not pa.types.is_null(sheet.types[place].type):
            return pa.array(cells, sheet.types[place].type)
        if len({type(cell) for cell in cells} - {type(None)}) <= 1:
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                if not any(isinstance(cell, dict) for cell in cells):
                    return pa.array(cells)
        return pa.array([None if cell is None else as_text(cell).encode(errors="replace").decode() for cell in cells])

    pq.write_table(pa.table([column(place) for place in range(len(sheet.columns))], unique_names(sheet.columns)), file)


def _xlsx(sheet: Sheet, file: io.BufferedIOBase) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("checked")
    cut_rows = []

    def cell(value: Any, number: int) -> Any:
        exact = isinstance(value, int | float) and abs(value) < 1e15  # A spreadsheet keeps 15 digits.
        # It has no time zones either, and no dates before 1900.
        is_plain_date = isinstance(value, date | time) and not getattr(value, "tzinfo", None)
        if value is None or exact or (is_plain_date and getattr(value, "year", 1900) >= 1900):
            return value
        escaped = _XLSX_UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))
        if len(escaped) > XLSX_CHARACTERS:
            cut_rows.append(number)
            escaped = escaped[: XLSX_CHARACTERS - 1] + "…"
        text = WriteOnlyCell(page, escaped)
        text.data_type, text.quotePrefix = "s", inert(as_text(value)) != as_text(value)
        return text

    for number, row in enumerate([sheet.columns, *sheet.rows], start=1):
        page.append([cell(value, number) for value in row])
    if cut_rows:
        log.warning(
            "%s cut to the %s characters that xlsx holds, first in row %d. Any other format keeps whole "
            "texts, and writing one makes no new call.",
            counted(len(cut_rows), "cell is", "cells are"),
            f"{XLSX_CHARACTERS:,}",
            cut_rows[0],
        )
    buffer = io.BytesIO()
    book.save(buffer)
    file.write(buffer.getvalue())


_WRITERS: dict[str, Callable[[Sheet, io.BufferedIOBase], None]] = {
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".xlsx": _xlsx,
    ".json": _json,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
