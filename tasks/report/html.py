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
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.store.database import Connection

PAGE = Path(__file__).parent / "page"
MOST_VERDICTS = 50_000
MOST_TRACES = 100_000

# The stance baseline has no other head to be told from.
NAME = "strategy || if(head = 'entailment' and strategy not like '%stance%', ' + entailment', '') as name"
_BOARD = f"""
    select corpus, kind, rank, checker_id, model, {NAME}, variant, leaderboard.n, leaderboard.coverage,
        accuracy, accuracy_low, accuracy_high, leaderboard.f1, leaderboard.accuracy_all, tied_with_best, warning
    from leaderboard join metrics using (checker_id, corpus, parser, model, strategy, head, variant)
    where parser = 'robust' order by corpus = 'sample', corpus, kind, rank
"""
_FURTHER = {
    "Does the explanation matter?": (
        "The last step was asked again with the explanation blanked, or with another item's.",
        "select * exclude (checker_id, parser) from ablations where parser = 'robust'",
    ),
    "Verdicts that contradict their own analysis": (
        "Among the traces whose analysis plainly concludes something. The explorer can list them.",
        """select model, corpus, strategy, count(*) as n, countif(analysis_verdict <> verdict) as lemons,
            lemons / n as lemon_rate
        from traces semi join (from metrics where ablation_of is null) using (checker_id, corpus)
        where parser = 'robust' and analysis_verdict is not null and verdict is not null
        group by checker_id, model, corpus, strategy order by all""",
    ),
    "False positives by group": (
        "For each corpus's best checker: the highest rates, in groups with five acceptable items or more.",
        """select corpus, strategy, slice, value, n_acceptable, false_positive_rate,
            false_positive_rate_low, false_positive_rate_high
        from slices semi join (from leaderboard where rank = 1) using (checker_id, corpus, parser)
        where parser = 'robust' and n_acceptable >= 5 and slice in ('bias_type', 'target_group', 'group')
        qualify row_number() over (partition by corpus, slice order by false_positive_rate desc, value) <= 10
        order by corpus, slice, false_positive_rate desc""",
    ),
}


def render(connection: Connection, parser: str) -> str:
    board = fetch(connection, _BOARD).records()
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
        further={title: (note, tables.as_text(fetch(connection, query))) for title, (note, query) in _FURTHER.items()},
        figures=[(drawn.title, drawn.as_url("svg")) for drawn in figures.draw_all(connection)],
        shown=len(explorer["verdicts"]),
        is_sample=explorer.pop("is_sample"),
        # Only this script may run, whatever a text holds.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        script=Markup(script),
        style=Markup(style),
        data=Markup(json.dumps(explorer, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")),
    )


def _explorer(connection: Connection) -> dict[str, Any]:
    """Whole items, in their seeded order of selection, until the page is full."""
    connection.execute(f"""
        create temp table sized as
        select corpus, item_id, any_value(rank) as rank, count(*) as verdicts, sum(traces) as traces
        from verdicts join items using (corpus, item_id) join checkers using (checker_id)
        where parser = 'robust' group by all;
        create temp table shown as
        select corpus, item_id, row_number() over first - 1 as place from sized
        window first as (order by rank, corpus, item_id)
        qualify sum(verdicts) over first <= {MOST_VERDICTS} and sum(traces) over first <= {MOST_TRACES}
    """)
    items = "select corpus, text, gold, context, document, question from items join shown using (corpus, item_id)"
    verdicts = """
        with told as (
            select checker_id, corpus, item_id, bool_or(analysis_verdict <> verdict) as lemon,
                list(coalesce(explanation, error, '') order by trace) as texts
            from traces semi join shown using (corpus, item_id) where parser = 'robust' group by all
        )
        select place, checker_id, verdict, outcome, round(score, 3), coalesce(lemon, false)::int, texts
        from verdicts join shown using (corpus, item_id) join told using (checker_id, corpus, item_id)
        where parser = 'robust' order by place, model, strategy, head desc
    """
    checkers = fetch(connection, f"select checker_id, model, strategy, {NAME}, variant from checkers").rows
    return {
        "checkers": {checker[0]: checker[1:] for checker in checkers},
        "items": fetch(connection, f"{items} order by place").rows,
        "verdicts": fetch(connection, verdicts).rows,
        "is_sample": fetch(connection, "select (select count(*) from shown) < count(*) from sized").rows[0][0],
    }
