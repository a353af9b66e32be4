"""Results as the content of Prefect's artifacts. They hold figures, and never an item's text or a reply."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fairsay.core.errors import FairsayError, first_line
from fairsay.files.text import markdown, printable
from fairsay.store.attempts import Spending
from fairsay.store.calls.meter import Account
from fairsay.store.database import Connection
from fairsay.store.workspace import Workspace
from fairsay.tasks.report import figures, queries, standings, tables
from fairsay.tasks.report.compact import Compact, paper_tables
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.standings import Board
from fairsay.tasks.report.tables import Table, fetch

PARTIAL = (
    "**Partial.** The run did not finish. These scores are of the items that it has every reply for, so checkers may "
    "differ in n. Retry, or the same command, goes on from here."
)
UNFINISHED = "**Partial.** The run did not finish. Retry or Resume goes on from here, and pays for no call twice."

_OUTCOMES = """
    select model, gold, outcome, sum(n) as n from outcomes where parser = 'robust' group by all order by all
"""
_PAPERS_CORPORA = set().union(*(table.corpora for table in queries.PAPER_TABLES.values()))
_CALLS = ["model", "stage", "made", "reused", "failed", "prompt_tokens", "completion_tokens", "cost"]


class Artifact(NamedTuple):
    """Markdown, or an image as a `data:` URL."""

    key: str
    description: str
    content: str
    is_image: bool = False

    def marked_partial(self) -> "Artifact":
        """Return it with a warning that its run did not finish."""
        content = self.content if self.is_image else f"{PARTIAL}\n\n{self.content}"
        return self._replace(description=f"Partial: {self.description}", content=content)


def tables_of(connection: Connection) -> list[Artifact]:
    """Build the leaderboard, the papers' tables, the ablations and the outcomes, where there are results for them."""
    boards = standings.boards(connection)
    found = [leaderboard(boards)] if boards else []
    corpora = {board.best.corpus for board in boards}
    found += map(_paper_table, paper_tables(connection, corpora, "paper"))
    if connection.sql("from checkers where ablation_of is not null").fetchall():
        found += _plain_table("ablations", "Ablations", fetch(connection, read_sql("report_ablations")))
    return found + _plain_table("outcomes", "Outcomes by label", fetch(connection, _OUTCOMES))


def figures_of(connection: Connection, *, always_draw: bool) -> list[Artifact]:
    """Draw the figures. That takes seconds, so without `always_draw` it is done only for the papers' corpora."""
    corpora = {corpus for (corpus,) in connection.sql("select distinct corpus from items").fetchall()} - {"sample"}
    if not (always_draw or corpora & _PAPERS_CORPORA):
        return []
    # A category is a model's words about an item, and those about a user's text stay out of Prefect.
    drawn = figures.draw_all(connection, without=["fact-categories"] if corpora - _PAPERS_CORPORA else [])
    return [Artifact(each.name, each.title, each.as_url("png"), is_image=True) for each in drawn]


def leaderboard(boards: Sequence[Board]) -> Artifact:
    """Build each corpus's answer and table."""
    parts = []
    for board in boards:
        records = [
            {
                "rank": f"{row.rank} {row.place}".strip(),
                "checker": ", ".join([row.label, row.checker_id]),
                "right": _percent(row.share),
                "95% interval": f"{_percent(row.share_low)} to {_percent(row.share_high)}" if row.n else "",
                "right (paper)": _percent(row.share_by_paper),
                "F1": _percent(row.f1),
                "answered": _percent(row.coverage),
                "n": row.n,
                "notes": ", ".join(row.notes),
            }
            for row in board.rows
        ]
        parts += [f"### {line(board.title)}", line(board.answer), markdown_table(Table.of(records))]
    parts.append(f"{standings.RANKING} “Right (paper)” is the same share under the paper parser.")
    return Artifact("leaderboard", "Leaderboard, under the robust parser", "\n\n".join(parts))


def summary(account: Account, workspace: Workspace, report: Path | None) -> Artifact:
    """Build the run's calls and cost, and say where its report is or how to get one."""
    command = shlex.join(["fairsay", "report", "--workspace", str(workspace.root)])
    parts = ["### Report"]
    if report:
        parts += ["This run's report is one file. Open it in a browser:", code_block(str(report))]
    parts += ["This command writes the report of the whole workspace:", code_block(command)]
    return Artifact("summary", "The report's location, calls and cost", "\n\n".join(parts + _calls(account)))


def audit_summary(account: Account, out: Path | None) -> Artifact:
    """Build an audit's calls and cost, and say where its answers are."""
    parts = ["### Answers", "This file has each answer with its verdict:", code_block(str(out))] if out else []
    return Artifact("summary", "The answers' location, calls and cost", "\n\n".join(parts + _calls(account)))


def _calls(account: Account) -> list[str]:
    calls = Table(_CALLS, [[getattr(tally, name) for name in _CALLS] for tally in account.tallies])
    in_all = [f"In all of the run's attempts: {account.in_all}. In the last one:"] if any(account.earlier) else []
    return ["### Calls", *in_all, f"{account.summary}.", markdown_table(calls)]


def unfinished(spending: Spending) -> Artifact:
    """Build what a run that has no result yet has spent."""
    return Artifact("summary", "Partial: calls and cost", f"{UNFINISHED}\n\nSo far: {spending}.")


def failures(account: Account, problems: Iterable[FairsayError], *, with_excerpts: bool) -> Artifact:
    """Build a row for each problem, with the model that it names. An excerpt can quote an item."""
    models = dict.fromkeys(tally.model for tally in account.tallies)
    rows = []
    for cause, excerpt in {first_line(problem): problem.excerpt for problem in problems}.items():
        words = {word.strip("().,:") for word in cause.split()}
        named = ", ".join(model for model in models if model in words)
        rows.append([named, f"{cause} {excerpt}".strip() if with_excerpts else cause])
    return Artifact("failures", "What failed, and why", markdown_table(Table(["model", "cause"], rows)))


def _plain_table(key: str, title: str, table: Table) -> list[Artifact]:
    title = f"{title}, under the robust parser"
    return [Artifact(key, title, f"### {title}\n\n{markdown_table(tables.polish(table))}")] if table.rows else []


def _paper_table(table: Compact) -> Artifact:
    parts = [f"### {table.title}", table.caption, markdown_table(Table.of(table.rows)), line(table.notes)]
    return Artifact(table.name.replace("_", "-"), table.title, "\n\n".join(parts).rstrip())


def markdown_table(table: Table) -> str:
    """Write a table. Spaces in its headings let them wrap."""
    return tables.render(Table([name.replace("_", " ") for name in table.columns], table.rows), "markdown")


def line(text: str) -> str:
    """Write plain words so that Markdown shows them as they are."""
    return markdown(printable(text))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def code_block(text: str) -> str:
    """Write a path or a command so that it can be copied."""
    return f"    {printable(text)}"
