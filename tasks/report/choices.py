"""Which checkers a table, a figure or the report shows, under which names, and with which intervals."""

from collections.abc import Mapping, Sequence

from fairsay.core.errors import UsageError
from fairsay.store.database import Connection
from fairsay.tasks.report.queries import PAPER_TABLES
from fairsay.tasks.report.tables import Table, fetch

_SHOWN = """
    create temporary table shown as
    select * replace (coalesce(map($ids::varchar[], $labels::varchar[])[checker_id], model) as model)
    from stored.checkers where len($shown::varchar[]) = 0 or list_contains($shown::varchar[], checker_id)
"""
_INTERVALS = "select checker_id, corpus, parser, accuracy_low, accuracy_high, f1_low, f1_high from metrics"
_FLAGGED_F1 = {"toxic_f1": "f1", "fake_f1": "f1"}


def show_only(connection: Connection, checker_ids: Sequence[str], labels: Mapping[str, str]) -> None:
    """Narrow every view of this connection to the checkers, if any are given. A label replaces a model's name."""
    connection.execute(_SHOWN, {"ids": list(labels), "labels": list(labels.values()), "shown": list(checker_ids)})
    connection.execute("set variable shown_checkers = 'temp.main.shown'")


def with_intervals(connection: Connection, name: str, table: Table, parser: str | None) -> Table:
    """Put the ends of the 95% interval after each accuracy and F1 in one of the papers' tables."""
    if any(column.endswith("_low") for column in table.columns):
        return table
    if name not in PAPER_TABLES:
        raise UsageError(f"{name} has no intervals. `scores` and the papers' tables of results have them.")
    corpora = PAPER_TABLES[name].corpora
    sources = {f"{corpus}_{metric}": (corpus, metric) for corpus in corpora for metric in ("accuracy", "f1")}
    if len(corpora) == 1:
        sources = {column: (min(corpora), _FLAGGED_F1.get(column, column)) for column in ("accuracy", *_FLAGGED_F1)}
    measured = [row for row in fetch(connection, _INTERVALS).records() if row["parser"] == (parser or "paper")]
    intervals = {(row["checker_id"], row["corpus"]): row for row in measured}
    records = []
    for record in table.records():
        widened = {}
        for column, value in record.items():
            widened[column] = value
            if column in sources:
                corpus, metric = sources[column]
                ends = intervals.get((record["checker_id"], corpus), {})
                widened |= {f"{column}_{end}": ends.get(f"{metric}_{end}") for end in ("low", "high")}
        records.append(widened)
    return Table.of(records) if records else table
