"""`judge`: a checker's judgements of items. It needs no workspace, no model and no Prefect, only replies."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from fairsay.checkers.asking import Asking, Need
from fairsay.checkers.checker import Checker
from fairsay.checkers.judgement import ByParser, Judgement
from fairsay.checkers.reading import Trace, read_members, read_trace, vote
from fairsay.checkers.replies.parsers import PARSERS
from fairsay.checkers.spans.items import spans_of
from fairsay.core.errors import FairsayError, InternalError, UsageError
from fairsay.core.vocabulary import Item, Mark, Reply, Unit

log = logging.getLogger(__name__)

Known = dict[str, Reply]  # The replies so far, by key. Chains that start alike ask only once.


class Span(NamedTuple):
    """A sentence or paragraph of a text, with its judgement under the `robust` parser."""

    place: Mark
    item: Item
    judgement: Judgement


class Judged(NamedTuple):
    """An item's judgement under each parser. `spans` is None unless the checker splits texts."""

    by_parser: ByParser
    spans: list[Span] | None = None


def judge(checker: Checker, items: Sequence[Item], known: Known | None = None) -> Asking[list[Judged]]:
    """Judge items of the checker's kind. Each step sees all of them before the next does, so a model loads once."""
    known = {} if known is None else known
    if checker.last:
        return [Judged(_voted(checker, traces)) for traces in (yield from run_chain(checker, items, known))]
    if checker.unit:
        return (yield from _judge_spans(checker, checker.unit, items, known))
    first, *others = checker.members
    members: list[list[ByParser | None]] = [[judged.by_parser] for judged in (yield from judge(first, items, known))]
    passed = [index for index, [judged] in enumerate(members) if judged and checker.head.passes_on(judged["robust"])]
    for other in others:
        found = dict(zip(passed, (yield from judge(other, [items[index] for index in passed], known)), strict=True))
        for index, of_item in enumerate(members):
            of_item.append(found[index].by_parser if index in found else None)
    return [Judged(read_members(checker, of_item)) for of_item in members]


def judge_with_each(checkers: Sequence[Checker], items: Sequence[Item]) -> Asking[list[list[ByParser]]]:
    """Return for each item the judgements of the checkers that are for its kind."""
    found: list[list[ByParser]] = [[] for _ in items]
    known: Known = {}
    for checker in checkers:
        places = [place for place, item in enumerate(items) if item.kind == checker.kind]
        judgements = yield from judge(checker, [items[place] for place in places], known)
        for place, judged in zip(places, judgements, strict=True):
            found[place].append(judged.by_parser)
    return found


def run_chain(checker: Checker, items: Sequence[Item], known: Known) -> Asking[list[list[dict[str, Any]]]]:
    """Take the items through a chain, and return each one's traces, in the form in which a study stores them."""
    chain = checker.chain
    if any(step.swaps for step in chain):
        raise UsageError(f"{checker.strategy} decides on another item's explanation, so it is only for `fairsay run`.")
    start = {"replies": (), "outcome": "answered", "finish_reason": None, "choices": None, "error": None}
    traces = [[vars(item) | start | {"trace": number} for number in range(chain[0].traces)] for item in items]
    going = [trace for of_item in traces for trace in of_item]
    if chain[0].model.spec.backend == "predictions":
        for trace in going:
            trace["item_id"] = _item_id(checker, trace)
    for step in chain:
        requests = [step.request(trace) for trace in going]
        if new := {request.key: request for request in requests if request and request.key not in known}:
            known.update((yield Need(step, list(new.values()))))
        for trace, request in zip(going, requests, strict=True):
            trace |= _extended(trace, known.get(request.key, Reply("error"))) if request else {"outcome": "unparsed"}
        going = [trace for trace in going if trace["outcome"] == "answered"]
    return traces


def chains_with_items(checker: Checker, items: Sequence[Item]) -> Iterator[tuple[Checker, Sequence[Item]]]:
    """Yield each chain of a checker with the most that it can be asked about: all of the items, or all their spans."""
    if checker.last:
        yield checker, items
    seen = [span for item in items for _, span in spans_of(item, checker.unit)] if checker.unit else items
    for member in checker.members:
        yield from chains_with_items(member, seen)


def _judge_spans(checker: Checker, unit: Unit, items: Sequence[Item], known: Known) -> Asking[list[Judged]]:
    split = [list(spans_of(item, unit)) for item in items]
    judgements = iter((yield from judge(checker.members[0], [span for spans in split for _, span in spans], known)))
    found = []
    for spans in split:
        members = [judged.by_parser for judged in islice(judgements, len(spans))]
        parts = [Span(place, span, member["robust"]) for (place, span), member in zip(spans, members, strict=True)]
        found.append(Judged(read_members(checker, members, [place for place, _ in spans]), parts))
    return found


def _voted(checker: Checker, traces: Sequence[Trace]) -> ByParser:
    first, *others = (_read(checker, trace) for trace in traces)
    return {parser: vote([read[parser] for read in [first, *others]])[1] for parser in first} if others else first


def _read(checker: Checker, trace: Trace) -> ByParser:
    try:
        return read_trace(checker, trace)
    except FairsayError:
        raise
    except Exception as error:  # A fault on one reply must not cost any other its verdict.
        log.warning("A reply of the checker %s has the outcome `error`. %s", checker.id, InternalError.of(error))
        return dict.fromkeys(PARSERS, Judgement("error", error=str(InternalError.of(error))))


def _extended(trace: Trace, reply: Reply) -> dict[str, Any]:
    return {
        "replies": (*trace["replies"], reply.text),
        "outcome": reply.outcome,
        "finish_reason": reply.finish_reason,
        "choices": json.dumps(reply.choices) if reply.choices else None,
        "error": reply.error,
    }


def _item_id(checker: Checker, item: Trace) -> str:
    """Return the id that `ingest/items.sql` gives an item, by which a file of predictions may name it."""
    content = [checker.kind, *(item[name] for name in ("text", "context", "document", "question"))]
    listed = json.dumps([*content, *filter(None, [item["background"]])], ensure_ascii=False, separators=(",", ":"))
    return f"{hashlib.sha256(listed.encode()).hexdigest()[:16]}-1"
