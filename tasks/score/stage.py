"""Traces into verdicts."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from fairsay.checkers.reading import vote
from fairsay.core.hashing import code_digest, digest
from fairsay.store import database, rows
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace
from fairsay.tasks.score.combine import combine
from fairsay.tasks.score.judgements import judgement_in

# Where each item has one trace, that trace is its verdict.
_LONE_TRACES = """
    select * exclude (trace, replies, call_keys) replace (list_distinct(departures) as departures),
        (verdict is not null)::bigint as votes
    from traces
"""


def score(workspace: Workspace) -> bool:
    """Rebuild the stale verdicts, then those of the checkers that are made of them. False if none was stale."""
    with workspace.guard(), workspace.lock("derive"), database.scratch() as db:
        worked = _vote(workspace, db)
        while combine(workspace, db):
            worked = _vote(workspace, db)
    return worked


def _vote(workspace: Workspace, db: database.Connection) -> bool:
    worked = False
    for traces in workspace.parts("traces"):
        fingerprint = digest(traces.fingerprint, code_digest())
        if not workspace.has("verdicts", traces.group, fingerprint):
            db.execute(f"create or replace view traces as from {database.read(traces.path)}")
            with workspace.publish("verdicts", traces.group, fingerprint) as draft:
                if db.sql("from traces where trace > 0 limit 1").fetchall():
                    in_order = rows.select(db, "from traces order by item_id, parser, trace")
                    rows.write(draft, SCHEMAS["verdicts"], _verdicts(in_order))
                else:
                    database.copy(db, _LONE_TRACES, draft)
            worked = True
    return worked


def _verdicts(traces: Iterable[rows.Row]) -> Iterator[rows.Row]:
    for _, found in groupby(traces, key=lambda row: (row["item_id"], row["parser"])):
        voters = list(found)
        place, judgement = vote(list(map(judgement_in, voters)))
        votes = sum(bool(row["verdict"]) and row["verdict"] == voters[place]["verdict"] for row in voters)
        departures = sorted({departure for row in voters for departure in row["departures"]})
        yield {**voters[place], **judgement._asdict(), "votes": votes, "departures": departures}
