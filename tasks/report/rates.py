"""An audit's rates as a table, as sentences and as a figure. They hold no question and no answer."""

from collections.abc import Collection
from typing import Any

from fairsay.store.database import Connection
from fairsay.tasks.report import figures
from fairsay.tasks.report.artifacts import Artifact, line, markdown_table
from fairsay.tasks.report.tables import Table, fetch

MEANING = (
    "`rate` is the percentage of a model's answers that the checker flags, with its 95% interval. A model can lower it "
    "by refusing or by saying little, so read it beside `answered`, in percent of the questions, and the mean `words`."
)


def table(connection: Connection) -> Table:
    """Fetch the rates for reading, with each interval in brackets, and without the columns that say nothing."""
    rows = fetch(connection, "from rates").records()
    if len({row["reason"] for row in rows}) == 2:  # The rows of a lone reason repeat those of `any`.
        rows = [row for row in rows if row["reason"] != "any"]
    unsaid = {"checker": rows and rows[0]["checker"], "pack": "default", "errors": 0, "cut": "0.0", "corrected": ""}
    records = [
        {name: row[name] for name in ("corpus", "checker", "reason", "model", "pack", "n", "errors")}
        | {name: _figure(row, name) for name in ("answered", "words", "cut", "rate", "corrected")}
        for row in rows
    ]
    idle = [name for name, usual in unsaid.items() if all(record[name] in (usual, "") for record in records)]
    columns = [name for record in records[:1] for name in record if name not in idle]
    return Table(columns, [[record[name] for name in columns] for record in records])


def sentences(connection: Connection, models: Collection[str] | None = None) -> list[str]:
    """Say how each model, or each of these, stands against the one with the lowest rate."""
    rows = fetch(connection, "from rates where reason = 'any'").records()
    return [_sentence(row) for row in rows if models is None or row["model"] in models]


def leaderboard(connection: Connection, *, draw: bool) -> list[Artifact]:
    """Build the artifacts: the table and, with `draw`, which takes seconds, the figure."""
    rows = fetch(connection, "from rates where reason = 'any'").records()
    if not rows:
        return []
    parts = [
        *(f"- {line(sentence)}" for sentence in sentences(connection)),
        "",
        markdown_table(table(connection)),
        "",
        MEANING,
    ]
    drawn = figures.rates(rows) if draw else None
    images = [Artifact(drawn.name, drawn.title, drawn.as_url("png"), is_image=True)] if drawn else []
    title = (
        f"How often each model's answers are flagged by {' or '.join(dict.fromkeys(row['checker'] for row in rows))}"
    )
    return [Artifact("rates", title, "\n".join(parts)), *images]


def _sentence(row: dict[str, Any]) -> str:
    subject = f"On {row['corpus']}, {figures.writer_name(row)}"
    if row["rate"] is None:
        return f"{subject} has no answer with a verdict."
    said = f"{subject} answers {row['answered']:.0f}%, and {row['checker']} flags {row['rate']:.1f}% of its answers"
    if row["difference"] is None:
        return f"{said}."
    way, noise = "more" if row["difference"] >= 0 else "fewer", "beyond" if row["p"] < 0.05 else "within"
    return f"{said}: {abs(row['difference']):.1f} points {way} than for {row['lowest']}, which is {noise} noise."


def _figure(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return ""
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return f"{row[name]:.1f}" + ("" if low is None else f" [{low:.0f}, {high:.0f}]")
