"""The report: one HTML file that needs no network."""

import base64
import hashlib
import json
from collections.abc import Sequence
from datetime import date
from importlib import metadata
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from fairsay.core.vocabulary import ANY_QUESTION
from fairsay.core.words import counted
from fairsay.store.database import Connection
from fairsay.tasks.report import figures, standings, tables
from fairsay.tasks.report.compact import paper_tables
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.tables import fetch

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
]


def render(connection: Connection, parser: str, *, is_partial: bool = False) -> str:
    """Render the report. `parser` is for the papers' tables and figures, and the rest is under `robust`."""
    connection.execute(f"set variable most_verdicts = {MOST_VERDICTS}; set variable most_traces = {MOST_TRACES}")
    connection.execute(read_sql("report_setup"))
    [(item_count,)] = fetch(connection, "select count(*) from item_sizes").rows
    boards = standings.boards(connection)
    rows = [row for board in boards for row in board.rows]
    corpora = {row.corpus for row in rows}
    script, style = ((PAGE / name).read_text(encoding="utf-8") for name in ("explorer.js", "report.css"))
    explorer = _explorer(connection)
    connection.execute("set variable published = 'yes'; set variable parser = 'robust'")
    choosing = _pictures(connection, ["accuracy-and-cost", "thresholds"])
    connection.execute("set variable parser = ?", [parser])
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.tests["figure"] = tables.is_figure
    environment.filters["counted"] = counted
    environment.globals["checker_name"] = standings.checker_name
    template = environment.from_string((PAGE / "report.html").read_text(encoding="utf-8"))
    return template.render(
        version=metadata.version("fairsay"),
        today=date.today(),
        is_partial=is_partial,
        boards=boards,
        ranking=standings.RANKING,
        models=len({row.model for row in rows}),
        checkers=len({row.checker_id for row in rows}),
        corpora=len(corpora),
        parsers=fetch(connection, read_sql("report_parsers")).records()[0],
        choosing=choosing,
        false_positives=_false_positives(connection),
        papers=paper_tables(connection, corpora, parser),
        sections=[
            (title, note, tables.as_text(fetch(connection, read_sql(query)))) for title, note, query in _SECTIONS
        ],
        figures=_pictures(connection, ["reasoning-depth", "confusion", "fact-categories"]),
        shown=len(explorer["verdicts"]),
        is_sample=len(explorer["items"]) < item_count,
        # Only this script may run, whatever a text holds.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        script=Markup(script),
        style=Markup(style),
        data=Markup(json.dumps(explorer, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")),
    )


def _pictures(connection: Connection, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Draw each of these figures that has data, for a wide screen and for a phone."""
    pictures = {}
    for name in names:
        if drawn := figures.draw(connection, name, [figures.WIDE, figures.NARROW]):
            wide, narrow = drawn
            pictures[name] = {"title": wide.title, "wide": wide.as_url("svg"), "narrow": narrow.as_url("svg")}
    return pictures


def _false_positives(connection: Connection) -> dict[tuple[str, str], list[list[dict[str, Any]]]]:
    """Fetch the false-positive rates: for each corpus and kind of group, a list of groups for each checker."""
    rows = fetch(connection, read_sql("report_false_positives")).records()
    return {
        place: [list(groups) for _, groups in groupby(found, itemgetter("checker_id"))]
        for place, found in groupby(rows, itemgetter("corpus", "slice"))
    }


def _explorer(connection: Connection) -> dict[str, Any]:
    """Gather the data that explorer.js shows."""
    connection.execute("set variable stand_in_question = ?", [ANY_QUESTION])
    checkers = fetch(connection, "select checker_id, model, strategy, head, variant from checkers")
    return {
        "checkers": {
            checker_id: [model, strategy, standings.checker_name(strategy, head), variant]
            for checker_id, model, strategy, head, variant in checkers.rows
        },
        "items": fetch(connection, read_sql("explorer_items")).rows,
        "verdicts": fetch(connection, read_sql("explorer_verdicts")).rows,
    }
