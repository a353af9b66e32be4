"""What newly measured models changed on the leaderboard, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from fairsay.core.words import counted
from fairsay.store.database import Connection
from fairsay.tasks.report.compare import compare
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.standings import Board, Standing

Places = set[tuple[str, str]]  # Corpora and checker ids.


def find_changes(
    connection: Connection, boards: Sequence[Board], before: Places, models: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Describe each model's best new checker on each board. `before` holds the earlier first places."""
    measured = {model: _latest_run(connection, model) for model in models}
    for board in boards:
        former_best = next((row for row in board.rows if (row.corpus, row.checker_id) in before), None)
        for model, places in measured.items():
            if row := next((row for row in board.rows if (row.corpus, row.checker_id) in places), None):
                yield {
                    "corpus": row.corpus,
                    "model": model,
                    "checker_id": row.checker_id,
                    "accuracy_all": row.share,
                    "is_new_best": row.place == "best" and row is not former_best,
                    "summary": _summary(connection, board, row, former_best),
                }


def _latest_run(connection: Connection, model: str) -> Places:
    connection.execute("set variable latest_model = ?", [model])
    return set(connection.sql(read_sql("latest_run")).fetchall())


def _summary(connection: Connection, board: Board, row: Standing, former_best: Standing | None) -> str:
    subject = f"{board.title}: {row.model} ({row.name})"
    if row.share is None:
        return f"{subject} has seen every item, in its fit or its prompt, and has no rank."
    clauses = [f"{subject} is right on {row.share:.1%}, rank {row.rank}"]
    if row is former_best:
        clauses.append("it was the best so far")
    elif former_best and former_best.n:
        clauses += [f"the best so far, {_who(former_best, row)}", _gap(connection, row, former_best)]
    if board.best not in (row, former_best):
        clauses += [f"the best now, {_who(board.best, row)}", _gap(connection, row, board.best)]
    return "; ".join(clauses) + "."


def _who(other: Standing, row: Standing) -> str:
    """Name the other checker and its share. One of the same model needs more than the model's name."""
    details = f" ({', '.join(filter(None, [other.name, other.variant]))})" if other.model == row.model else ""
    return f"{other.model}{details}, on {other.share:.1%}"


def _gap(connection: Connection, row: Standing, other: Standing) -> str:
    """Test these two against each other. Where one is the best, the leaderboard's stricter test must agree."""
    results = compare(connection, [row.checker_id], [other.checker_id], "robust", corpora=[row.corpus]).results
    if not results:
        return "they share no item, so the gap cannot be tested"
    [result] = results
    higher, lower = sorted([row, other], key=lambda standing: standing.rank)
    is_with_best = higher.rank == 1
    noise = "beyond" if result["differs"] and not (is_with_best and lower.tied_with_best) else "within"
    lead = 100 * result["difference"]
    side = f"{abs(lead):.1f} points {'ahead' if lead > 0 else 'behind'}" if lead else "level"
    size = f"{side} on {counted(result['n'], 'shared item')}"
    return f"the gap to {'the best' if is_with_best else 'it'} is {noise} noise ({size})"
