"""Concurrent calls. A call's own failure ends that call; the endpoint's failure stops the run."""

import asyncio
import random
import time
from collections.abc import Iterable, Iterator

from fairsay.tasks.generate.backends.openai.connection import Connection
from fairsay.tasks.generate.backends.openai.dialect import Dialect
from fairsay.tasks.generate.backends.openai.failures import Failure
from fairsay.tasks.generate.backends.openai.throttle import Throttle
from fairsay.tasks.method.backend import OnReply
from fairsay.tasks.method.errors import StoppedError
from fairsay.tasks.method.vocabulary import Reply, Request

LONGEST_BACKOFF = 30
LONGEST_WAIT = 900  # A longer Retry-After is a daily limit, and better waited out with no process running.
THROTTLED_TRIES = 4  # A 429 is not the call's fault, so it gets this many times the retries.
FIRST_CONTACT_SECONDS = 2
SUSPICIOUS_FAILURES = 16
DRAIN_SECONDS = 3


class Calls:
    def __init__(self, connection: Connection, dialect: Dialect, record: OnReply) -> None:
        self._connection = connection
        self._dialect = dialect
        self._record = record
        self._spec = connection.model.spec
        self._throttle = Throttle(connection.model)
        self._down_since: float | None = None
        self._reached = False
        self._failures_in_a_row = 0
        self._stopping = False

    async def make(self, requests: Iterable[Request]) -> None:
        queue = iter(requests)
        workers = [asyncio.create_task(self._work(queue)) for _ in range(self._spec.concurrency)]
        try:
            done, running = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            self._stopping = True
            if running:  # Calls in flight are paid for, so they get a moment to arrive.
                await asyncio.wait(running, timeout=DRAIN_SECONDS)
            for worker in done:
                worker.result()
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, queue: Iterator[Request]) -> None:
        while not self._stopping and (request := next(queue, None)):
            if (reply := await self._call(request)) is None:
                return
            self._record(request, reply)
            self._failures_in_a_row = self._failures_in_a_row + 1 if reply.outcome == "error" else 0
            if self._failures_in_a_row >= SUSPICIOUS_FAILURES:
                await self._check_endpoint(request)

    async def _call(self, request: Request) -> Reply | None:
        """None where the run began to stop before the call went out."""
        tries = 0.0
        wasted = Reply("truncated")
        while True:
            try:
                async with self._throttle.slot(request.characters / 4 + request.max_tokens):
                    if self._stopping:
                        return None
                    sent, started = self._dialect.put(request), time.monotonic()
                    body = await self._connection.complete(sent.body)
                reply, again = self._dialect.read(body, request, sent)
            except Failure as failure:
                if self._dialect.adapts(failure, request, sent):
                    continue
                tries += await self._weigh(failure)
                if failure.kind in ("filtered", "too_long", "rejected") or tries > self._spec.retries:
                    return failure.as_reply(sent.body)
                backoff = min(LONGEST_BACKOFF, self._spec.backoff_seconds * 2 ** (tries + 1))
                await asyncio.sleep(failure.retry_after or random.uniform(backoff / 2, backoff))
                continue
            self._reached, self._down_since = True, None
            self._throttle.speed_up()
            reply.latency = time.monotonic() - started
            reply.prompt_tokens += wasted.prompt_tokens
            reply.completion_tokens += wasted.completion_tokens
            if not again:
                return reply
            wasted = reply

    async def _weigh(self, failure: Failure) -> float:
        """How much of a call's retries this failure uses. Raises where no retry can help."""
        if failure.is_fatal:
            raise await self._connection.fatal(failure)
        if failure.kind == "unreachable":
            self._down_since = self._down_since or time.monotonic()
            patience = self._spec.outage_seconds if self._reached else FIRST_CONTACT_SECONDS
            if time.monotonic() - self._down_since >= patience:
                raise await self._connection.fatal(failure)
            return 0
        self._down_since = None
        if (failure.retry_after or 0) > LONGEST_WAIT:
            raise StoppedError(f"{self._connection.model.name} asks to wait {failure.retry_after:,.0f} s: {failure}.")
        if failure.kind == "throttled":
            self._throttle.slow_down(failure.retry_after)
            return 1 / THROTTLED_TRIES
        return 1

    async def _check_endpoint(self, failed: Request) -> None:
        """Bad rows or a broken endpoint? A one-word call tells, so that bad rows never block the rest."""
        self._failures_in_a_row = 0
        reply = await self._call(Request(failed.identity, [{"role": "user", "content": "Hello"}], max_tokens=16))
        if reply and reply.outcome == "error":
            raise await self._connection.fatal(Failure("transient", f"every call fails. {reply.error}"))
