"""A user's view or query, with a short message where it is wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import duckdb

from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.report.tables import Table, fetch
from fairsay.tasks.store.database import Connection, literal
from fairsay.tasks.store.workspace import Workspace

SCORES = """
    select checker_id, model, corpus, strategy, head, variant, parser, n, coverage, accuracy, f1
    from metrics where parser = coalesce(getvariable('parser'), parser)
    order by model, corpus, parser, strategy, head desc, variant
"""


class PaperTable(NamedTuple):
    title: str
    corpora: set[str]


PAPER_TABLES = {
    "unilc_table2": PaperTable("UniLC Table 2: facts and fairness", {"climate", "health", "hsd", "sbic"}),
    "unilc_table3": PaperTable("UniLC Table 3: ToxiGen", {"toxigen"}),
    "unilc_table4": PaperTable("UniLC Table 4: machine-generated fake news", {"mgfn"}),
    "stereoset_table1": PaperTable("CoT Table 1: StereoSet", {"stereoset"}),
}


def view_names(connection: Connection) -> list[str]:
    query = "select view_name from duckdb_views() where schema_name = 'main' and not internal order by all"
    return _column(connection, query)


def view(connection: Connection, name: str, models: Sequence[str], parser: str | None, run: str | None) -> Table:
    if name not in (names := view_names(connection)):
        raise unknown("table", name, names)
    columns = connection.sql(f"from {name}").columns
    conditions = ["true"]
    if run:
        run_id = literal(find_run(connection, run))
        connection.execute(f"set variable run = {run_id}")
        if "checker_id" in columns:
            own = f"select unnest(checker_ids) from runs where run_id = {run_id}"
            conditions.append(f"(checker_id is null or checker_id in ({own}))")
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
    return fetch(connection, f"from {name} where {' and '.join(conditions)}")


def find_run(connection: Connection, name: str) -> str:
    runs = _column(connection, "select run_id from runs order by started_at desc")
    found = runs[:1] if name == "last" else [run for run in runs if run.startswith(name)]
    if len(found) != 1:
        raise unknown("run", name, ["last", *(run[:8] for run in runs[:10])])
    return found[0]


def ad_hoc(workspace: Workspace, connection: Connection, query: str) -> Table:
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
