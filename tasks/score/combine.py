"""Members' verdicts into the traces of a panel or a cascade."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from fairsay.tasks.method.fitted_heads import CascadeHead
from fairsay.tasks.method.hashing import code_digest, digest
from fairsay.tasks.method.heads import Evidence
from fairsay.tasks.method.parsers import PARSERS
from fairsay.tasks.method.records import CheckerRecord
from fairsay.tasks.score.judgements import by_parser
from fairsay.tasks.store import database, registry, rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.workspace import SEED, Part, Workspace

_MEMBER = (Path(__file__).parent / "members.sql").read_text(encoding="utf-8")


def combine(workspace: Workspace, db: database.Connection) -> bool:
    """Rebuild the stale traces of every checker that is made of checkers. False if none was stale."""
    worked = False
    code = code_digest(combine, CascadeHead)
    for checker in (part for record in registry.records(workspace) for part in record.walk() if part.members):
        for first in workspace.parts("verdicts", f"{checker.members[0].checker_id}-"):
            corpus = first.group.split("-")[1]
            members = [workspace.current("verdicts", f"{member.checker_id}-{corpus}") for member in checker.members]
            group = f"{checker.checker_id}-{corpus}"
            fingerprint = digest(code, _MEMBER, [part and part.fingerprint for part in members])
            if not workspace.has("traces", group, fingerprint):
                with workspace.publish("traces", group, fingerprint) as draft:
                    rows.write(draft, SCHEMAS["traces"], _traces(checker, _members_rows(workspace, db, members)))
                worked = True
    return worked


def _members_rows(workspace: Workspace, db: database.Connection, members: Sequence[Part | None]) -> Iterator[rows.Row]:
    calls = [part.path for store in workspace.call_stores for part in store.parts("calls")]
    paid_calls = f"select key, sum(cost) as cost from {database.read(workspace.root / 'calls' / SEED, *calls)}"
    queries = []
    for index, verdicts in enumerate(members):
        traces = verdicts and workspace.current("traces", verdicts.group)
        if verdicts and traces:
            queries.append(f"""(
                with member_verdicts as (from {database.read(verdicts.path)}),
                    member_traces as (from {database.read(traces.path)}),
                    paid_calls as ({paid_calls} where cost is not null group by key)
                select {index} as member, * from ({_MEMBER})
            )""")
    return rows.select(db, f"{' union all '.join(queries)} order by item_id") if queries else iter([])


def _traces(checker: CheckerRecord, members_rows: Iterator[rows.Row]) -> Iterator[dict[str, Any]]:
    for item_id, group in groupby(members_rows, key=lambda row: row["item_id"]):
        found = list(group)
        members = [
            by_parser([row for row in found if row["member"] == index]) or None for index in range(len(checker.members))
        ]
        calls = [zip(row["call_keys"], row["call_costs"], strict=True) for row in found if row["call_keys"]]
        costs = {key: cost for pairs in calls for key, cost in pairs}
        known_costs = [cost for cost in costs.values() if cost is not None]
        shared = {
            "checker_id": checker.checker_id,
            "corpus": found[0]["corpus"],
            "item_id": item_id,
            "trace": 0,
            "replies": [],
            "call_keys": sorted(costs),
            "cost": sum(known_costs) if known_costs else None,
            "departures": sorted({departure for row in found for departure in row["departures"]}),
            "error": next((row["error"] for row in found if row["error"]), None),
            "is_exemplar": any(row["is_exemplar"] for row in found),
            "fitted_on_item": any(row["fitted_on_item"] for row in found),
        }
        for parser in PARSERS:
            yield shared | {"parser": parser} | checker.head.judge(Evidence(members=members), parser)._asdict()
