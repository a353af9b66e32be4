"""What a person has added to an earlier checked file. It goes with its texts into the file that replaces that one."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.core.words import counted
from fairsay.files.export import CHECKER, COLUMNS, OPTIONAL_COLUMNS, is_page
from fairsay.files.layout import Layout
from fairsay.files.notation import parsed
from fairsay.files.read import read_bytes, read_sheet
from fairsay.files.roles import find_roles
from fairsay.files.sheet import PREFIX, Sheet, as_text, is_blank, plain_name
from fairsay.files.text import without_apostrophe

log = logging.getLogger(__name__)

PAGE_TITLE = b"<title>Checked texts"


class OccupiedError(UsageError):
    """An output holds somebody's work, which replacing it would lose."""


def keep_labels(given: Sheet, layout: Layout, output: Sheet, out: Path) -> None:
    """Copy what was typed into the file `out` to the rows of `output` that have the same text, source and context.

    `output` is the input `given` with further columns. A label whose text is no longer there is an `OccupiedError`.
    """
    earlier = _earlier(out)
    if earlier is None:
        return
    names = [given.columns[column.place] for column in find_roles(given, layout).columns.values()]
    rows = dict(zip(_keys(output, names), output.rows, strict=True))
    keys = list(_keys(earlier, names))
    is_same_input = any(key in rows for key in keys)
    lost = 0
    for place, name in enumerate(earlier.columns):
        is_label = plain_name(name.replace(PREFIX, "")) in ("reviewed", "reviewedreason")
        is_added = place > (earlier.result_column("verdict") or 0) or is_same_input
        if not is_label and (name in given.columns or _is_ours(name) or not is_added):
            continue
        for key, cell in zip(keys, (row[place] for row in earlier.rows), strict=True):
            if not is_blank(cell):
                lost += not (key in rows and _put(output, rows[key], name, cell))
    if lost:
        raise OccupiedError(
            f"{out} has {counted(lost, 'label or note', 'labels or notes')} that would be lost, as this input lacks "
            "the text or labels it otherwise. Name another file with --out."
        )


def read_checked(path: Path) -> Sheet | None:
    """Read a table that `check` wrote. None if the file is anything else."""
    is_text = {".csv", ".tsv"} & set(map(str.lower, path.suffixes))
    try:
        sheet = read_sheet(str(path), Layout(text_column="explanation", quotes="standard" if is_text else "auto"))
    except UsageError as error:
        log.debug("%s cannot be read as a checked file. %s", path, error)
        return None
    return sheet if sheet.is_checked else None


def _earlier(out: Path) -> Sheet | None:
    """Read the checked file that is about to be replaced, and refuse any other file."""
    if not out.is_file() or not out.stat().st_size:
        return None
    if is_page(out):  # Its labels are in the browser.
        if PAGE_TITLE in read_bytes(str(out))[:4096]:
            return None
    elif sheet := read_checked(out):
        return sheet
    raise OccupiedError(f"{out} exists, and is not a file that `check` wrote. Name another with --out, or delete it.")


def _keys(sheet: Sheet, names: Sequence[str]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield each row's cells in these columns, as any format gives them back, and its number among their copies."""
    places = [sheet.columns.index(name) for name in names if name in sheet.columns]
    copies: Counter[tuple[str, ...]] = Counter()
    for row in sheet.rows:
        cells = tuple(clean(as_text(parsed(without_apostrophe(as_text(row[place]))))) for place in places)
        copies[cells] += 1
        yield cells, copies[cells]


def _is_ours(name: str) -> bool:
    name = name.replace(PREFIX, "")
    return name in (*COLUMNS, *OPTIONAL_COLUMNS, CHECKER) or name.startswith("score_")


def _put(sheet: Sheet, row: list[Any], name: str, cell: Any) -> bool:
    """Fill a row's cell, in a new column if need be. False if it holds something else."""
    if name not in sheet.columns:
        sheet.columns.append(name)
        for each in sheet.rows:
            each.append(None)
    place, cell = sheet.columns.index(name), without_apostrophe(cell) if isinstance(cell, str) else cell
    if is_blank(row[place]):
        row[place] = cell
    return as_text(row[place]) == as_text(cell)
