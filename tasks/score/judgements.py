"""Stored verdicts as judgements."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fairsay.checkers.judgement import ByParser, Judgement
from fairsay.store import database, rows
from fairsay.store.selection import Selection, corpus_group
from fairsay.store.workspace import Workspace


def judgements(workspace: Workspace, checker_id: str, selection: Selection) -> Iterator[tuple[str, ByParser]]:
    """Yield the id of each selected item that the checker has seen, with its judgement under each parser."""
    part = workspace.current("verdicts", f"{checker_id}-{corpus_group(selection.corpus)}")
    if part is None:
        return
    query = f"from {database.read(part.path)} semi join ({selection.query}) using (item_id) order by item_id"
    with workspace.guard(), database.scratch() as db:
        for item_id, verdicts in groupby(rows.select(db, query), key=lambda row: row["item_id"]):
            yield item_id, by_parser(list(verdicts))


def by_parser(verdicts: Sequence[rows.Row]) -> ByParser:
    """Read one checker's rows of `verdicts` for one item."""
    return {row["parser"]: judgement_in(row) for row in verdicts}


def judgement_in(row: rows.Row) -> Judgement:
    """Read a row of `traces` or `verdicts`."""
    return Judgement(*(row[name] for name in Judgement._fields))
