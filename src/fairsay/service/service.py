"""A loaded checker behind a bounded queue."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from more_itertools import ilen

from fairsay.checkers.asking import Asking, Need, advance, answered
from fairsay.checkers.judge import judge
from fairsay.checkers.spans.split import split
from fairsay.checking.check import Check
from fairsay.checking.loaded import LoadedModels
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import ANY_QUESTION, Explain, Item
from fairsay.core.words import counted
from fairsay.files.sheet import Sheet
from fairsay.service.answers import Answer
from fairsay.service.bodies import MOST_SPANS
from fairsay.service.errors import ApiError
from fairsay.service.metrics import Metrics
from fairsay.service.workers import Workers

T = TypeVar("T")
Form = Callable[[Check], Answer]

LONGEST_RETRY_AFTER = 60  # Clients give up at once if they are told to wait much longer.
BRIEF_TEXTS, BRIEF_CHARACTERS = 8, 2_000
WARM_UP = [Item("Hi."), Item("Hi.", context="Hi."), Item("Hi.", document="Hi.", question=ANY_QUESTION)]


class Service:
    """Answers up to `max_queue` requests at a time, in one event loop. `explain` is for those that do not say."""

    def __init__(self, models: LoadedModels, metrics: Metrics, max_queue: int, explain: Explain) -> None:
        self.checkers, self.explain = models.checkers, explain
        self._models, self._metrics, self._max_queue = models, metrics, max_queue
        self._workers = Workers(models, metrics.batch_size.observe)
        self._queue_length, self._latest_seconds = 0, 0.0
        metrics.queue_length.set_function(lambda: self._queue_length)
        metrics.cost.set_function(lambda: models.account.cost or 0)
        for reason in (reason for checker in self.checkers.values() for reason in checker.scored_reasons):
            metrics.flagged.labels(reason)  # Prometheus sees no increase in a counter that starts above 0.

    def warm_up(self) -> None:
        """Judge a word with each checker that only reads, as a model's first pass is slow. No endpoint is called."""
        for item in WARM_UP:
            checker = self.checkers.get(item.kind)
            if checker and not any(step.max_tokens for step in checker.steps):
                answered(judge(checker, [item]), self._models.ask)

    @contextmanager
    def place_in_queue(self) -> Iterator[None]:
        """Hold a place for the length of the block, or refuse the request if there is none."""
        if self._queue_length >= self._max_queue:
            seconds = min(max(1, math.ceil(self._latest_seconds)), LONGEST_RETRY_AFTER)
            message = f"The queue is full, with {self._max_queue} requests. Try again in {seconds} s."
            raise ApiError(429, "queue_full", message, headers={"Retry-After": str(seconds)})
        self._queue_length += 1
        started = time.monotonic()
        try:
            yield
        finally:
            self._queue_length -= 1
        self._latest_seconds = time.monotonic() - started

    async def answer(self, sheet: Sheet, explain: Explain, form: Form) -> tuple[int, bytes]:
        """Return the status and body of a request's response. If this is cancelled, its work is dropped."""
        # Splitting a long text, searching a document or finding an explainer would hold up the event loop.
        run = _at_once if explain == "none" and _is_brief(sheet) else asyncio.to_thread
        check, judging, reached = await run(lambda: self._start(sheet, explain))
        while reached:
            replies = await self._workers.ask(*reached)
            if failures := [reply.error for reply in replies.values() if reply.outcome == "error"]:
                # A failed call may cost only an explanation, and then nothing else tells of it.
                calls = counted(len(failures), "call")
                check.warnings.append(f"{calls} to {reached.step.model.name} failed: {failures[0]}")
            reached = await run(partial(advance, judging, replies))
        return await run(lambda: self._response(check, form))

    def close(self) -> None:
        """End the threads that call the models."""
        self._workers.close()

    def _start(self, sheet: Sheet, explain: Explain) -> tuple[Check, Asking[None], Need | None]:
        """Read a request's rows, and judge them up to the first replies that they need."""
        chosen = self._models.chosen(explain)
        try:
            check = Check(sheet, self._models.options, chosen.of_kinds)
        except UsageError as error:
            raise ApiError(400, "unsupported_input", str(error), "input") from None
        _limit_spans(check)
        judging = check.judge()
        return check, judging, advance(judging)

    def _response(self, check: Check, form: Form) -> tuple[int, bytes]:
        self._metrics.count(check.results)
        status, body = form(check)
        return status, json.dumps(body).encode()


def _limit_spans(check: Check) -> None:
    """Refuse a request with too many spans, as each is a call and holds a prompt in memory."""
    texts = [(item.text, part.unit) for item in check.items for part in check.checkers[item.kind].walk() if part.unit]
    if sum(len(text) for text, _ in texts) > MOST_SPANS:
        count = sum(ilen(split(text, unit)) for text, unit in texts)
        if count > MOST_SPANS:
            message = f"The request has {count:,} spans, and the limit is {MOST_SPANS:,}. Send less at once."
            raise ApiError(413, "too_many_spans", message, "input")


async def _at_once(work: Callable[[], T], /) -> T:
    return work()


def _is_brief(sheet: Sheet) -> bool:
    if "document" in sheet.columns or len(sheet.rows) > BRIEF_TEXTS:
        return False
    return sum(len(cell) for row in sheet.rows for cell in row) <= BRIEF_CHARACTERS
