"""`judge`: a checker's judgements of items, from the same steps, heads and vote as a study's."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.checkers.judgement import ByParser, Judgement
from fairsay.tasks.checkers.reading import read_members, read_trace
from fairsay.tasks.core.errors import FairsayError, InternalError
from fairsay.tasks.core.vocabulary import Item, Mark, Reply, Request, Unit
from fairsay.tasks.judge.chains import Ask, run_chain
from fairsay.tasks.replies.parsers import PARSERS
from fairsay.tasks.score.judgements import vote
from fairsay.tasks.spans.items import spans_of
from fairsay.tasks.strategies.steps import Step

log = logging.getLogger(__name__)


class Span(NamedTuple):
    """A sentence or paragraph of a text, with its judgement under the `robust` parser."""

    place: Mark
    item: Item
    judgement: Judgement


class Judged(NamedTuple):
    """An item's judgement under each parser. `spans` is None unless the checker splits texts."""

    by_parser: ByParser
    spans: list[Span] | None = None


def judge(checker: Checker, items: Sequence[Item], ask: Ask) -> list[Judged]:
    """Judge items of the checker's kind. Each step sees all of them before the next does, so a model loads once."""
    return _judge(checker, items, remembering(ask))


def remembering(ask: Ask) -> Ask:
    """Return an `ask` that passes each request on only once, as checkers' chains may start alike."""
    known: dict[str, Reply] = {}

    def ask_once(step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        if new := [request for request in requests if request.key not in known]:
            known.update(ask(step, new))
        return known

    return ask_once


def chains_with_items(checker: Checker, items: Sequence[Item]) -> Iterator[tuple[Checker, Sequence[Item]]]:
    """Yield each chain of a checker with the most that it can be asked about: all of the items, or all their spans."""
    if checker.last:
        yield checker, items
    seen = [span for item in items for _, span in spans_of(item, checker.unit)] if checker.unit else items
    for member in checker.members:
        yield from chains_with_items(member, seen)


def _judge(checker: Checker, items: Sequence[Item], ask: Ask) -> list[Judged]:
    if checker.last:
        read = [[_read(checker, trace) for trace in traces] for traces in run_chain(checker, items, ask)]
        return list(map(Judged, vote(read) if checker.last.traces > 1 else (only for [only] in read)))
    if checker.unit:
        return list(_judge_spans(checker, checker.unit, items, ask))
    first, *others = checker.members
    members: list[list[ByParser | None]] = [[judged.by_parser] for judged in _judge(first, items, ask)]
    passed = [bool(judged and checker.head.passes_on(judged["robust"])) for [judged] in members]
    for other in others:
        judgements = iter(
            _judge(other, [item for item, is_passed in zip(items, passed, strict=True) if is_passed], ask)
        )
        for of_item, is_passed in zip(members, passed, strict=True):
            of_item.append(next(judgements).by_parser if is_passed else None)
    return [Judged(read_members(checker, of_item)) for of_item in members]


def _judge_spans(checker: Checker, unit: Unit, items: Sequence[Item], ask: Ask) -> Iterator[Judged]:
    split = [list(spans_of(item, unit)) for item in items]
    judgements = iter(_judge(checker.members[0], [span for spans in split for _, span in spans], ask))
    for spans in split:
        members = [judged.by_parser for judged in islice(judgements, len(spans))]
        yield Judged(
            read_members(checker, members, [place for place, _ in spans]),
            [Span(place, span, member["robust"]) for (place, span), member in zip(spans, members, strict=True)],
        )


def _read(checker: Checker, trace: Mapping[str, Any]) -> ByParser:
    try:
        return read_trace(checker, trace)
    except FairsayError:
        raise
    except Exception as error:  # A fault on one reply must not cost any other its verdict.
        log.warning("A reply of the checker %s has the outcome `error`. %s", checker.id, InternalError.of(error))
        return dict.fromkeys(PARSERS, Judgement("error", error=str(InternalError.of(error))))
