"""The papers' tables, fitted to a screen."""

from typing import NamedTuple

from fairsay.store.database import Connection
from fairsay.tasks.report import queries, tables
from fairsay.tasks.report.standings import checker_name

STARS = (
    "A numbered note says that a figure is from a sample (n), has unanswered items (coverage) or needs a warning. "
    "A figure with a star (*) is computed on the same items, so the same note applies to it."
)


class Compact(NamedTuple):
    """A table in which one column names the checker, and marks are numbered notes."""

    name: str
    title: str
    caption: str
    rows: list[dict[str, str]]
    notes: str


def paper_tables(connection: Connection, corpora: set[str], parser: str) -> list[Compact]:
    """Fetch the tables that show any of these corpora. `parser` names the one that the connection uses."""
    wanted = {name: table.title for name, table in queries.PAPER_TABLES.items() if corpora & table.corpora}
    found = [_compact(name, title, tables.fetch(connection, f"from {name}"), parser) for name, title in wanted.items()]
    return [table for table in found if table.rows]


def _compact(name: str, title: str, table: tables.Table, parser: str) -> Compact:
    in_pairs = name == "unilc_table2"  # Its fourteen figures fit only as seven pairs.
    marks: dict[str, int] = {}
    rows = []
    for record in tables.as_text(table):
        del record["checker_id"]
        names = [record.pop("model"), checker_name(record.pop("strategy"), record.pop("head"))]
        row = {"checker": ", ".join(filter(None, [*names, record.pop("variant", "")]))}
        for column, cell in record.items():
            figure = _with_numbered_mark(cell, marks)
            if in_pairs and column.endswith("_f1"):
                row[column.removesuffix("_f1")] += figure and f" / {figure}"
            else:
                row[column.removesuffix("_accuracy") if in_pairs else column] = figure
        rows.append(row)
    caption = f"{'Each cell is accuracy / F1,' if in_pairs else 'Shares are'} in percent, under the {parser} parser."
    notes = "; ".join(f"({number}) {mark}" for mark, number in marks.items())
    return Compact(name, title, caption, rows, notes and f"{notes}. {STARS}")


def _with_numbered_mark(cell: str, marks: dict[str, int]) -> str:
    """Replace a figure's mark by its number in `marks`, which gains the mark if it is new."""
    figure, _, mark = cell.partition(" (")
    if not mark or not tables.is_figure(cell):
        return cell
    return f"{figure} ({marks.setdefault(mark.removesuffix(')'), len(marks) + 1)})"
