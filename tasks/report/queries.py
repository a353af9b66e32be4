"""A user's view or query, with a short message where it is wrong."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb

from fairsay.core.errors import UsageError, unknown
from fairsay.store.database import Connection, literal
from fairsay.store.workspace import Workspace
from fairsay.tasks.report.tables import Table, fetch

log = logging.getLogger(__name__)

SCORES = """
    select checker_id, model, corpus, strategy, head, variant, parser, n, coverage, accuracy, f1
    from metrics where parser = coalesce(getvariable('parser'), parser)
    order by model, corpus, parser, strategy, head desc, variant
"""
CASCADES = """
    select checker_id, corpus, escalated, cost_per_1000 from metrics
    where head = 'cascade' and parser = 'robust' order by all
"""
_BY_REASON = "select * exclude (model, variant, n_unacceptable, n_acceptable, n_seen) from reason_scores"
_WARNINGS = "select checker_id, corpus, caveat from metrics where caveat <> '' and parser = 'robust' order by all"
AUDIT_VIEWS = ("answers", "answer_flags", "rates", "rate_differences", "corrected_rates")
_AUDITS = "(select run_id, checked_at as started_at from stored.private_checked where model is not null)"
_LOST_CORPORA = "select corpus from stored.run_corpora except select corpus from stored.run_items"


class PaperTable(NamedTuple):
    """A view that rebuilds a table of a paper, and the corpora that it shows."""

    title: str
    corpora: set[str]


PAPER_TABLES = {
    "unilc_table2": PaperTable("UniLC Table 2: facts and fairness", {"climate", "health", "hsd", "sbic"}),
    "unilc_table3": PaperTable("UniLC Table 3: ToxiGen", {"toxigen"}),
    "unilc_table4": PaperTable("UniLC Table 4: machine-generated fake news", {"mgfn"}),
    "stereoset_table1": PaperTable("CoT Table 1: StereoSet", {"stereoset"}),
}


def view_names(connection: Connection) -> list[str]:
    """List the views that a user can query."""
    query = "select view_name from duckdb_views() where schema_name = 'main' and not internal order by all"
    return _column(connection, query)


def view(connection: Connection, name: str, models: Sequence[str], parser: str | None, run: str | None) -> Table:
    """Fetch a view, narrowed to the models, the parser and the run that are given."""
    if name not in (names := view_names(connection)):
        raise unknown("table", name, names)
    columns = connection.sql(f"from {name}").columns
    conditions = ["true"]
    if run and name in AUDIT_VIEWS:
        connection.execute(f"set variable run = {literal(find_run(connection, run, _AUDITS))}")
    elif run:
        run_id = literal(find_run(connection, run))
        connection.execute(f"set variable run = {run_id}")
        for corpus in _column(connection, _LOST_CORPORA):
            log.warning("The workspace no longer holds %s as that run read it, so its rows are missing.", corpus)
        if "checker_id" in columns:
            run_checkers = "select unnest(checker_ids) from stored.run_corpora"
            conditions.append(f"(checker_id is null or checker_id in ({run_checkers}))")
        elif "run_id" in columns:
            conditions.append(f"run_id = {run_id}")
    if parser and "parser" in columns:
        conditions.append(f"parser = {literal(parser)}")
    if models:
        if "model" not in columns:
            raise UsageError(f"{name} has no model column.")
        known = _column(connection, f"select model from {name} union select model from checkers order by all")
        if missing := [model for model in models if model not in known]:
            raise unknown("model", missing[0], filter(None, known))
        beside = " or checker_id is null" * ("checker_id" in columns)  # Published rows and baselines stay.
        conditions.append(f"(model in ({', '.join(map(literal, models))}){beside})")
    has_marks = any(column.endswith(("mark", "warning", "caveat")) for column in columns)
    has_scores = name != "baselines" and any("accuracy" in column for column in columns)
    if has_scores and not has_marks:
        warn_of_scores(connection)
    return fetch(connection, f"from {name} where {' and '.join(conditions)}")._replace(
        is_in_percent=name in AUDIT_VIEWS
    )


def warn_of_scores(connection: Connection) -> None:
    """Log what a reader of bare scores would miss: items that a checker has seen, and replies that are noise."""
    for checker_id, corpus, warning in connection.sql(_WARNINGS).fetchall():
        log.warning("The score of %s on %s needs care: %s.", checker_id, corpus, warning)


def further_scores(connection: Connection) -> dict[str, Table]:
    """Fetch the scores by reason and against span labels, by their titles, where the checkers and corpora give any."""
    found = {}
    if connection.sql("from checkers where gives_reasons limit 1").fetchall():
        found["By reason, from the view `reason_scores`"] = fetch(connection, _BY_REASON)
    if connection.sql("from items where marked is not null limit 1").fetchall():
        found["Against the span labels, from the view `grounded`"] = fetch(connection, "from grounded")
    return {title: _with_brackets(table) for title, table in found.items() if table.rows}


def _with_brackets(table: Table) -> Table:
    """Write each share that has an interval in percent, with the interval after it, so that the table is narrower."""
    records = table.records()
    for name in (column.removesuffix("_low") for column in table.columns if column.endswith("_low")):
        for record in records:
            share, low, high = record[name], record.pop(f"{name}_low"), record.pop(f"{name}_high")
            interval = "" if low is None else f" [{100 * low:.0f}, {100 * high:.0f}]"
            record[name] = "" if share is None else f"{100 * share:.1f}{interval}"
    return Table.of(records)


def find_run(connection: Connection, name: str, among: str = "stored.runs") -> str:
    """Return the id of the run that `name` means: the start of its id, or `last`."""
    runs = _column(connection, f"select run_id from {among} group by run_id order by max(started_at) desc")
    found = runs[:1] if name == "last" else [run for run in runs if run.startswith(name)]
    if len(found) != 1:
        raise unknown("run", name, ["last", *(run[:8] for run in runs[:10])])
    return found[0]


def find_checker(connection: Connection, given: str) -> dict[str, Any]:
    """Find the one checker whose id starts with `given`, or whose model has that name."""
    query = "select checker_id, model, strategy, head, variant from checkers order by model, checker_id"
    checkers = fetch(connection, query).records()
    found = [checker for checker in checkers if checker["model"] == given]
    found = found or [checker for checker in checkers if checker["checker_id"].startswith(given)]
    if len(found) > 1:
        raise UsageError(f"{given!r} matches several checkers. Give one's id: {describe(found[:20])}.")
    if not found:
        raise unknown("checker", given, (f"{c['checker_id']} ({c['model']}, {c['strategy']})" for c in checkers[:20]))
    return found[0]


def describe(checkers: Sequence[dict[str, Any]]) -> str:
    """Name checkers in a line, each with what tells it from its look-alikes."""
    return "; ".join(", ".join(filter(None, checker.values())) for checker in checkers)


def ad_hoc(workspace: Workspace, connection: Connection, query: str) -> Table:
    """Run a user's query, and turn DuckDB's complaint about it into a message."""
    try:
        with workspace.guard():
            if not connection.extract_statements(query):
                raise UsageError(f"The query is empty. The views are: {', '.join(view_names(connection))}.")
            return fetch(connection, query)
    except duckdb.CatalogException as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{cause} The views are: {', '.join(view_names(connection))}.") from None
    except duckdb.Error as error:
        raise UsageError(str(error).strip()) from None


def _column(connection: Connection, query: str) -> list[str]:
    return [value for (value,) in connection.sql(query).fetchall()]
