"""Members' verdicts into the traces of a checker that is made of checkers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.judgement import ByParser
from fairsay.checkers.reading import read_members
from fairsay.checkers.seen import Seen
from fairsay.core.hashing import code_digest, digest
from fairsay.core.vocabulary import Mark
from fairsay.store import database, registry, rows
from fairsay.store.parts import SEED, Part
from fairsay.store.schemas import SCHEMAS
from fairsay.store.selection import corpus_group
from fairsay.store.workspace import Workspace
from fairsay.tasks.score.judgements import by_parser

_MEMBER = (Path(__file__).parent / "members.sql").read_text(encoding="utf-8")
_SPANS = (Path(__file__).parent / "spans.sql").read_text(encoding="utf-8")


def combine(workspace: Workspace, db: database.Connection) -> bool:
    """Rebuild the stale traces of every checker that is made of checkers. False if none was stale."""
    worked = False
    for checker in (part for part in registry.parts(workspace) if part.members):
        for first in workspace.parts("verdicts", f"{checker.members[0].id}-"):
            corpus = first.group.split("-")[1]
            members = [workspace.current("verdicts", f"{member.id}-{corpus}") for member in checker.members]
            fingerprint = digest(code_digest(), [part and part.fingerprint for part in members])
            traces = _traces(checker, _members_rows(workspace, db, members))
            worked |= _publish(workspace, f"{checker.id}-{corpus}", fingerprint, traces)
            if checker.unit:
                worked |= _combine_spans(workspace, db, checker, first, fingerprint)
    return worked


def _publish(workspace: Workspace, group: str, fingerprint: str, traces: Iterable[rows.Row]) -> bool:
    if workspace.has("traces", group, fingerprint):
        return False
    with workspace.publish("traces", group, fingerprint) as draft:
        rows.write(draft, SCHEMAS["traces"], traces)
    return True


def _combine_spans(
    workspace: Workspace, db: database.Connection, checker: Checker, verdicts: Part, fingerprint: str
) -> bool:
    """Write the traces of the whole texts, given the member's verdicts on their spans."""
    spans = workspace.current("items", verdicts.group.split("-")[1])
    names = db.sql(f"select corpus from {database.read(verdicts.path)} limit 1").fetchall()
    texts = workspace.current("items", corpus_group(names[0][0].rpartition(":")[0])) if names else None
    if spans is None or texts is None:
        return False

    def traces() -> Iterator[dict[str, Any]]:
        for view, part in {"texts": texts, "spans": spans, "judged": verdicts}.items():
            db.execute(f"create or replace view {view} as from {database.read(part.path)}")
        judged = dict(_by_item(_members_rows(workspace, db, [verdicts])))
        seen = Seen(checker)
        for text in rows.select(db, _SPANS):
            found = [judged.get(span_id, []) for span_id in text["span_ids"] or []]
            members = [by_parser(span_rows) or None for span_rows in found]
            behind = [row for span_rows in found for row in span_rows]
            for trace in _item_traces(checker, text, members, behind, text["places"] or ()):
                yield trace | {"fitted_on_item": trace["fitted_on_item"] or seen.in_fit(text, text["corpus"])}

    group = f"{checker.id}-{texts.group}"
    return _publish(workspace, group, digest(fingerprint, spans.fingerprint, texts.fingerprint), traces())


def _members_rows(workspace: Workspace, db: database.Connection, members: Sequence[Part | None]) -> Iterator[rows.Row]:
    calls = [part.path for part in workspace.call_store.parts("calls")]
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
    if queries:
        yield from rows.select(db, f"{' union all '.join(queries)} order by item_id")


def _by_item(members_rows: Iterator[rows.Row]) -> Iterator[tuple[str, list[rows.Row]]]:
    return ((item_id, list(found)) for item_id, found in groupby(members_rows, key=lambda row: row["item_id"]))


def _traces(checker: Checker, members_rows: Iterator[rows.Row]) -> Iterator[dict[str, Any]]:
    for _, found in _by_item(members_rows):
        members = [
            by_parser([row for row in found if row["member"] == index]) or None for index in range(len(checker.members))
        ]
        yield from _item_traces(checker, found[0], members, found)


def _item_traces(
    checker: Checker,
    item: rows.Row,
    members: Sequence[ByParser | None],
    found: Sequence[rows.Row],
    places: Sequence[Mark] = (),
) -> Iterator[dict[str, Any]]:
    """Yield an item's trace under each parser. `found` holds all the rows behind its members' judgements."""
    calls = [zip(row["call_keys"], row["call_costs"], strict=True) for row in found if row["call_keys"]]
    costs = {key: cost for pairs in calls for key, cost in pairs}
    known_costs = [cost for cost in costs.values() if cost is not None]
    shared = {
        "checker_id": checker.id,
        "corpus": item["corpus"],
        "item_id": item["item_id"],
        "trace": 0,
        "replies": [],
        "call_keys": sorted(costs),
        "cost": sum(known_costs) if known_costs else None,
        "departures": sorted({departure for row in found for departure in row["departures"]}),
        "is_exemplar": any(row["is_exemplar"] for row in found),
        "fitted_on_item": any(row["fitted_on_item"] for row in found),
    }
    judgements = read_members(checker, members, places)
    shared["unreadable"] = judgements["robust"].outcome in ("unparsed", "truncated")
    for parser, judgement in judgements.items():
        yield shared | {"parser": parser} | judgement._asdict()
