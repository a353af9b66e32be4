"""Concurrent calls. A failure of one call ends that call, and a failure of the endpoint stops the run."""

import asyncio
import random
import time
from collections.abc import Iterable, Iterator

from fairsay.core.backend import OnReply
from fairsay.core.errors import StoppedError
from fairsay.core.suspension import stop_if_suspended
from fairsay.core.usage import Usage
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.backends.openai.client import Client
from fairsay.models.backends.openai.dialect import Dialect, Sent
from fairsay.models.backends.openai.failures import Failure
from fairsay.models.backends.openai.ollama import Ollama
from fairsay.models.backends.openai.throttle import Throttle
from fairsay.models.backends.openai.trouble import Trouble

LONGEST_BACKOFF = 30
LONGEST_WAIT = 900  # A longer Retry-After is a daily limit, and better waited out with no process running.
THROTTLED_TRIES = 4  # A 429 is not the call's fault, so it gets this many times the retries.
FIRST_CONTACT_SECONDS = 2
SUSPICIOUS_FAILURES = 16
DRAIN_SECONDS = 3


class Calls:
    """Sends requests as they come, with retries."""

    def __init__(self, client: Client, dialect: Dialect, record: OnReply) -> None:
        self._client = client
        self._dialect = dialect
        self._record = record
        self._spec = client.model.spec
        self._throttle = Throttle(client.model)
        self._trouble = Trouble(client.model)
        self._ollama = Ollama(client) if dialect.provider.has_ollama_api else None
        self._down_since: float | None = None
        self._reached = False
        self._failures_in_a_row = 0
        self._stopping = False

    async def make(self, requests: Iterable[Request]) -> None:
        """Make the calls, up to `concurrency` at a time, and record each reply."""
        queue = iter(requests)
        workers = [asyncio.create_task(self._work(queue)) for _ in range(self._spec.concurrency)]
        lookout = asyncio.create_task(self._trouble.tell_of_silences())
        try:
            done, running = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            self._stopping = True
            if running:  # Calls in flight are paid for, so they get a moment to arrive.
                await asyncio.wait(running, timeout=DRAIN_SECONDS)
            for worker in done:
                worker.result()
        finally:
            for task in [*workers, lookout]:
                task.cancel()
            await asyncio.gather(*workers, lookout, return_exceptions=True)

    async def _work(self, queue: Iterator[Request]) -> None:
        while not self._stopping and (request := next(queue, None)):
            reply = await self._call(request)
            if reply is None:
                return
            self._record(request, reply)
            self._failures_in_a_row = self._failures_in_a_row + 1 if reply.outcome == "error" else 0
            if self._failures_in_a_row >= SUSPICIOUS_FAILURES:
                await self._check_endpoint(request)

    async def _call(self, request: Request) -> Reply | None:
        """Make one call, billed for all its tries. None where the run began to stop first."""
        failed_tries: list[Usage] = []
        reply = await self._retry(request, failed_tries)
        if reply:
            for usage in failed_tries:
                usage.add_to(reply)
        return reply

    async def _retry(self, request: Request, failed_tries: list[Usage]) -> Reply | None:
        extra_tokens = self._dialect.extra_tokens  # As it is now, when the budget has allowed the call.
        tries = 0.0
        logprobs = True
        while True:
            async with self._throttle.slot(request.characters / 4 + request.max_tokens):
                if self._stopping:
                    return None
                stop_if_suspended()
                sent = self._dialect.put(request, extra_tokens, logprobs=logprobs)
                with self._trouble.in_flight():
                    result = await self._send(request, sent)
            if isinstance(result, Reply):
                if not logprobs:
                    self._dialect.note_logprobs_failed()
                return result
            if not self._dialect.adapts(result, request, sent):
                tries += await self._weigh(result)
                if tries <= self._spec.retries and not result.is_final:
                    if result.cause != "throttled":  # The throttle tells of those.
                        self._trouble.failed_try(result, is_last=False)
                    backoff = min(LONGEST_BACKOFF, self._spec.backoff_seconds * 2 ** (tries + 1))
                    await asyncio.sleep(result.retry_after or random.uniform(backoff / 2, backoff))
                elif result.status == 500 and sent.logprobs and self._spec.retries and not result.is_final:
                    logprobs = False  # Some servers crash on them. It comes last, so a passing fault costs no score.
                else:
                    reply = result.as_reply(sent.body)
                    if reply.outcome == "error":
                        self._trouble.failed_try(result, is_last=True)
                    return reply
            failed_tries.append(result.usage)

    async def _send(self, request: Request, sent: Sent) -> Reply | Failure:
        started = time.monotonic()
        try:
            reply = self._dialect.read(await self._client.complete(sent.body), request, sent)
        except Failure as failure:
            if failure.cause != "out_of_tokens":
                return failure
            reply = self._dialect.read_out_of_tokens(request, sent)
        reply.latency = time.monotonic() - started
        self._reached, self._down_since = True, None
        self._throttle.speed_up()
        return await self._ollama.check(reply) if self._ollama else reply

    async def _weigh(self, failure: Failure) -> float:
        """Return how many of a call's retries this failure uses, or raise where the run must stop."""
        if failure.is_fatal:
            raise await self._client.fatal(failure)
        if failure.cause == "unreachable":
            self._down_since = self._down_since or time.monotonic()
            patience = self._spec.outage_seconds if self._reached else FIRST_CONTACT_SECONDS
            if time.monotonic() - self._down_since >= patience:
                raise await self._client.fatal(failure)
            return 0
        self._down_since = None
        if (failure.retry_after or 0) > LONGEST_WAIT:
            message = f"{self._client.model.name} asks to wait {failure.retry_after:,.0f} s: {failure.summary}."
            raise StoppedError(message, excerpt=failure.excerpt)
        if failure.cause == "throttled":
            self._throttle.slow_down(failure.retry_after)
            return 1 / THROTTLED_TRIES
        return 1

    async def _check_endpoint(self, failed: Request) -> None:
        """Stop the run if a one-word call fails too. Otherwise the rows were at fault, and the rest go on."""
        self._failures_in_a_row = 0
        reply = await self._call(Request(failed.identity, [{"role": "user", "content": "Hello"}], max_tokens=16))
        if reply and reply.outcome == "error":
            raise await self._client.fatal(Failure("transient", f"every call fails. {reply.error}"))
