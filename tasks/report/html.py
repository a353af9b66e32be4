"""The report: one HTML file that needs no network."""

import base64
import hashlib
import json
from datetime import date
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from fairsay.tasks.report import figures, queries, tables
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.store.database import Connection

PAGE = Path(__file__).parent / "page"
MOST_VERDICTS = 50_000
MOST_TRACES = 100_000

# Each section's title, its note and its query.
_SECTIONS = [
    (
        "Does the explanation matter?",
        "The last step was asked again with the explanation blanked, or with another item's.",
        "report_ablations",
    ),
    (
        "Verdicts that contradict their own analysis",
        "Among the traces whose analysis plainly concludes something. The explorer can list them.",
        "report_contradictions",
    ),
    (
        "False positives by group",
        "For each corpus's best checker: the highest rates, in groups with five acceptable items or more.",
        "report_false_positives",
    ),
]


def render(connection: Connection, parser: str) -> str:
    """Render the report. `parser` names the one that the connection's papers' tables use."""
    connection.execute(f"set variable most_verdicts = {MOST_VERDICTS}; set variable most_traces = {MOST_TRACES}")
    connection.execute(read_sql("report_setup"))
    [(item_count,)] = fetch(connection, "select count(*) from item_sizes").rows
    board = fetch(connection, read_sql("report_leaderboard")).records()
    corpora = {row["corpus"] for row in board}
    script, style = ((PAGE / name).read_text(encoding="utf-8") for name in ("explorer.js", "report.css"))
    explorer = _explorer(connection)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.tests["figure"] = tables.is_figure
    template = environment.from_string((PAGE / "report.html").read_text(encoding="utf-8"))
    return template.render(
        version=metadata.version("fairsay"),
        today=date.today(),
        parser=parser,
        boards=[list(rows) for _, rows in groupby(board, key=lambda row: (row["corpus"], row["kind"]))],
        models=len({row["model"] for row in board}),
        checkers=len({row["checker_id"] for row in board}),
        corpora=len(corpora),
        papers={
            table.title: tables.as_text(fetch(connection, f"select * exclude (checker_id) from {name}"))
            for name, table in queries.PAPER_TABLES.items()
            if corpora & table.corpora
        },
        sections=[
            (title, note, tables.as_text(fetch(connection, read_sql(query)))) for title, note, query in _SECTIONS
        ],
        figures=[(drawn.title, drawn.as_url("svg")) for drawn in figures.draw_all(connection)],
        shown=len(explorer["verdicts"]),
        is_sample=len(explorer["items"]) < item_count,
        # Only this script may run, whatever a text holds.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        script=Markup(script),
        style=Markup(style),
        data=Markup(json.dumps(explorer, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")),
    )


def _explorer(connection: Connection) -> dict[str, Any]:
    """Gather the data that explorer.js shows."""
    checkers = fetch(
        connection, "select checker_id, model, strategy, checker_name(strategy, head), variant from checkers"
    )
    return {
        "checkers": {checker_id: details for checker_id, *details in checkers.rows},
        "items": fetch(connection, read_sql("explorer_items")).rows,
        "verdicts": fetch(connection, read_sql("explorer_verdicts")).rows,
    }
