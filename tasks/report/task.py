"""A run's results as artifacts in Prefect's UI. They hold figures only, never a corpus's or a model's text."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from prefect import task
from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.calls.task import STAGE
from fairsay.tasks.report import figures, queries, tables
from fairsay.tasks.store.database import Connection

_OUTCOMES = """
    select model, gold, outcome, sum(n) as n from outcomes where parser = 'robust' group by all order by all
"""
_DRAWN = set().union(*(table.corpora for table in queries.PAPER_TABLES.values()))
_STAGES = ["model", "stage", "made", "reused", "failed", "prompt_tokens", "completion_tokens", "cost"]


@task(task_run_name="publish", **STAGE)
def publish(open_results: Callable[[], AbstractContextManager[Connection]], account: Account) -> None:
    """Attach a run's tables, figures and costs to it. `open_results` connects to the views of that run."""
    with open_results() as connection:
        table_artifact("scores", tables.fetch(connection, queries.SCORES))
        corpora = {corpus for (corpus,) in connection.sql("select distinct corpus from verdicts").fetchall()}
        for name, table in queries.PAPER_TABLES.items():
            if corpora & table.corpora:
                table_artifact(name, tables.fetch(connection, f"from {name}"), table.title)
        # Drawing takes seconds, and a run that made no call has no new picture.
        for drawn in figures.draw_all(connection) if corpora & _DRAWN and account.total("made") else []:
            create_image_artifact(drawn.as_url("png"), drawn.name, drawn.title)
        outcomes = tables.fetch(connection, _OUTCOMES)
    stages = tables.Table(_STAGES, [[getattr(tally, name) for name in _STAGES] for tally in account.tallies])
    parts = [f"{account.summary}.", "### Calls", tables.render(stages, "markdown")]
    parts += ["### Outcomes", tables.render(outcomes, "markdown")]
    create_markdown_artifact("\n\n".join(parts), "summary", "Calls, cost and outcomes")


def table_artifact(name: str, table: tables.Table, title: str | None = None) -> None:
    if table.rows:
        create_table_artifact(tables.as_text(table), name.replace("_", "-"), title or name.capitalize())
