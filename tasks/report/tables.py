"""Rows as text, Markdown, LaTeX, CSV or JSON."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from tabulate import tabulate

from fairsay.files import text
from fairsay.files.export import unique_names

if TYPE_CHECKING:
    from fairsay.store.database import Connection

_SHARE = re.compile(
    r"(^|_)(accuracy|f1|coverage|rate|share|difference)(_|$)|^(auc|recall)_[ab]$|^(precision|recall)(_low|_high)?$"
)
_STYLES = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}
_OMITTED_WHEN_BLANK = ("variant", "departures", "warning", "caveat")


class Table(NamedTuple):
    """The result of a query."""

    columns: list[str]
    rows: Sequence[Sequence[Any]]
    is_in_percent: bool = False  # Otherwise its shares are fractions.

    @classmethod
    def of(cls, records: Sequence[dict[str, Any]]) -> "Table":
        """Build a table from records that have the same keys."""
        return cls(list(records[0]), [list(record.values()) for record in records])

    def records(self) -> list[dict[str, Any]]:
        """Return each row as a dict. A repeated column name gets its number, so that no column is lost."""
        names = unique_names(self.columns)
        return [dict(zip(names, row, strict=True)) for row in self.rows]


def fetch(connection: "Connection", query: str) -> Table:
    """Run a query, and return all of its rows."""
    connection.execute(query)
    return Table([column[0] for column in connection.description], connection.fetchall())


def render(table: Table, form: str, *, polished: bool = False) -> str:
    """Write a table in a format. `polished` is for reading, as `polish` does it. CSV and JSON stay exact."""
    if form == "json":
        records = [{name: _for_json(value) for name, value in record.items()} for record in table.records()]
        return text.json_printable(json.dumps(records, indent=1, ensure_ascii=False, default=str))
    if form == "csv":
        return _csv(table)
    if polished:
        table = polish(table)
    escape = text.markdown if form == "markdown" else str
    cells = [[escape(text.printable(_cell(value))) for value in row] for row in [table.columns, *table.rows]]
    numeric = [all(map(is_figure, filter(None, column[1:]))) for column in zip(*cells, strict=True)]
    align = ["right" if is_numeric else "left" for is_numeric in numeric] if table.rows else None
    return tabulate(cells[1:], cells[0], _STYLES[form], disable_numparse=True, colalign=align)


def polish(table: Table) -> Table:
    """Put shares in percent with their marks beside them, and drop the notes that are blank throughout.

    A column `X_mark` is written into the first share of X, and stars the others.
    """
    table = table._replace(columns=unique_names(table.columns))
    records = table.records()
    for record in records:
        for name, value in record.items():
            if _SHARE.search(name) and isinstance(value, float):
                record[name] = f"{value if table.is_in_percent else 100 * value:.2f}"
        for mark in (name for name in table.columns if name.endswith("mark") and record[name]):
            shares = [n for n in record if n.startswith(mark.removesuffix("mark")) and _SHARE.search(n) and record[n]]
            shares = [name for name in shares if not name.endswith(("_low", "_high"))]
            for index, name in enumerate(shares):
                record[name] += "*" if index or record[mark] == "*" else f" ({record[mark]})"
    blank = [name for name in _OMITTED_WHEN_BLANK if not any(record.get(name) for record in records)]
    folded = any(_SHARE.search(name) for name in table.columns)
    columns = [name for name in table.columns if name not in blank and not (folded and name.endswith("mark"))]
    return Table(columns, [[record[name] for name in columns] for record in records])


def cards(table: Table) -> str:
    """Write each row as lines of name and value, for cells too long for columns."""
    width = max(map(len, unique_names(table.columns)))
    lines = (
        [text.printable(f"{name:<{width}}  {_cell(value)}") for name, value in record.items() if _cell(value)]
        for record in table.records()
    )
    return "\n\n".join(map("\n".join, lines))


def as_text(table: Table) -> list[dict[str, str]]:
    """Return polished rows in which every cell is a string."""
    return [{name: _cell(value) for name, value in record.items()} for record in polish(table).records()]


def is_figure(cell: str) -> bool:
    """Tell whether a cell is a number or a pair of them, with or without a mark."""
    return re.match(r"-?\d[\d.e-]*($|\\?\*| [(/])", cell) is not None


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
    return "" if value is None else str(value)


def _for_json(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def _csv(table: Table) -> str:
    content = "\n".join(map(_csv_line, [table.columns, *table.rows]))
    return text.printable(content, keep="\n\t") if sys.stdout.isatty() else content


def _csv_line(row: Sequence[Any]) -> str:
    cells = [text.inert(value) if isinstance(value, str) else value for value in row]
    # A spreadsheet that splits at semicolons or tabs must not find a formula after one.
    pieces = [piece.lstrip('"') for cell in cells for piece in re.split(r"[;\t]", str(cell))[1:]]
    could_split = any(text.inert(piece) != piece for piece in pieces)
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL if could_split else csv.QUOTE_MINIMAL).writerow(cells)
    return buffer.getvalue().removesuffix("\r\n")
