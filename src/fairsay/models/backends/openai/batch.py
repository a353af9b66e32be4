"""Calls through OpenAI's Batch API, in rounds that keep under the account's limit of enqueued tokens."""

import json
import logging
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from fairsay.core.backend import OnReply
from fairsay.core.errors import StoppedError
from fairsay.core.providers import Cause, error_cause
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.backends.openai.batch_api import BatchApi
from fairsay.models.backends.openai.client import Client
from fairsay.models.backends.openai.dialect import Dialect, Sent
from fairsay.models.backends.openai.failures import Failure
from fairsay.models.backends.openai.submission import BYTES_PER_TOKEN, Submission, read_entries

log = logging.getLogger(__name__)

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000
MOST_REFUSED_ROUNDS = 6  # In a row. By then it is other batches that fill the queue.
_STATED_LIMIT = re.compile(r"limit(?: of|:) (\d[\d,]*)")


class Batches:
    """Submits requests in batches, waits for them and records their replies."""

    def __init__(self, client: Client, dialect: Dialect, record: OnReply) -> None:
        self._client = client
        self._api = BatchApi(client)
        self._dialect = dialect
        self._record = record
        self._folder = client.model.notes / "batches"
        self._extra_tokens = dialect.extra_tokens  # As it is now, when the budget has allowed the calls.
        self._refused_rounds = 0
        self._resubmitted: set[str] = set()

    async def make(self, requests: Iterable[Request]) -> None:
        """Make the calls. Those that did not fit, were refused or were lost go into the next round."""
        wanted = {request.key: request for request in requests}
        while wanted:
            submissions = self._plan_round(wanted)
            queue_full = None
            for submission in submissions:
                queue_full = await self._try(self._api.submit, submission) or queue_full
            for submission in submissions:
                queue_full = await self._try(self._api.fetch, submission) or queue_full
                if submission.output.exists():
                    await self._collect(submission, wanted)
            if queue_full:
                self._lower_limit(queue_full, sum(submission.tokens for submission in submissions))
            else:
                self._refused_rounds = 0

    def _plan_round(self, wanted: dict[str, Request]) -> list[Submission]:
        """Take the saved batches that hold wanted calls, and add new ones up to the limit."""
        saved = [Submission(state.parent) for state in sorted(self._folder.glob("*/state.json"))]
        saved = [submission for submission in saved if wanted.keys() & submission.state["open"].keys()]
        covered = {key for submission in saved for key in submission.state["open"]}
        free_tokens = (self._dialect.batch_tokens or math.inf) - sum(submission.tokens for submission in saved)
        uncovered = (request for key, request in wanted.items() if key not in covered)
        return [*saved, *self._prepare(uncovered, free_tokens, at_least_one=not saved)]

    def _prepare(self, requests: Iterable[Request], free_tokens: float, at_least_one: bool) -> Iterator[Submission]:
        lines: list[bytes] = []
        departures: dict[str, list[str]] = {}
        size = 0
        for request in requests:
            sent = self._dialect.put(request, self._extra_tokens)
            entry = {"custom_id": request.key, "method": "POST", "url": "/v1/chat/completions", "body": sent.body}
            line = json.dumps(entry).encode() + b"\n"
            free_tokens -= len(line) / BYTES_PER_TOKEN
            if free_tokens < 0 and (lines or not at_least_one):
                break
            if lines and (len(lines) == MOST_REQUESTS or size + len(line) > MOST_BYTES):
                yield Submission.create(self._folder, lines, departures, self._extra_tokens)
                lines, departures, size = [], {}, 0
            lines.append(line)
            departures[request.key] = sent.departures
            size += len(line)
        if lines:
            yield Submission.create(self._folder, lines, departures, self._extra_tokens)

    async def _try(self, step: Callable[[Submission], Awaitable[None]], submission: Submission) -> Failure | None:
        """Take a batch one step on, and discard it if the provider has no room for it or has lost it.

        Returns the provider's refusal, if its queue was full.
        """
        keys = submission.state["open"].keys()
        try:
            if keys:
                await step(submission)
        except Failure as failure:
            if failure.cause == "queue_full":
                submission.discard()
                return failure
            if failure.status not in (404, 410) or "file" not in submission.state:
                raise await self._client.fatal(failure) from None
            if keys & self._resubmitted:  # Once is enough: each submission is paid for.
                message = f"The endpoint has lost a batch for the second time: {failure.summary}."
                raise StoppedError(message, excerpt=failure.excerpt) from None
            message = "A batch or its file has expired (%s). Submitting its %d calls again."
            log.warning(message, failure.summary, len(keys), extra={"excerpt": failure.excerpt})
            self._resubmitted.update(keys)
            submission.discard()
        return None

    def _lower_limit(self, refusal: Failure, enqueued: int) -> None:
        """Adopt the limit that a refusal states. If it states none, or was kept, halve what was enqueued."""
        self._refused_rounds += 1
        if self._refused_rounds == MOST_REFUSED_ROUNDS:
            raise StoppedError(f"The batch queue of {self._client.model.name} stays full.", excerpt=refusal.excerpt)
        match = _STATED_LIMIT.search(refusal.detail)
        stated = int(match[1].replace(",", "")) if match else enqueued
        self._dialect.batch_tokens = max(1, stated if stated < enqueued else enqueued // 2)
        message = "The batch queue is full. Going on in rounds of %s tokens."
        log.warning(message, f"{self._dialect.batch_tokens:,}", extra={"excerpt": refusal.excerpt})

    async def _collect(self, submission: Submission, wanted: dict[str, Request]) -> None:
        """Record a fetched batch's replies. A call whose refusal taught the dialect something stays wanted."""
        results = {entry["custom_id"]: entry for entry in read_entries(submission.output)}
        still_open = dict(submission.state["open"])
        fatal = None
        for entry in read_entries(submission.input):
            key = entry["custom_id"]
            if key not in wanted or key not in still_open:
                continue
            sent = Sent(entry["body"], still_open.pop(key), submission.state.get("extra_tokens", 0))
            try:
                reply = self._read(results.get(key, {}), wanted[key], sent)
            except Failure as failure:
                if self._dialect.adapts(failure, wanted[key], sent):
                    continue
                fatal = failure if failure.is_fatal else fatal
                reply = failure.as_reply(sent.body)
            reply.batched = True
            self._record(wanted.pop(key), reply)
        submission.update(open=still_open)
        if fatal:
            raise await self._client.fatal(fatal)

    def _read(self, result: dict[str, Any], request: Request, sent: Sent) -> Reply:
        response = result.get("response")
        if not response:
            is_filtered = error_cause(200, str(result.get("error")).lower()) == "filtered"
            cause: Cause = "filtered" if is_filtered else "transient"
            raise Failure(cause, f"The batch ended without this call: {result.get('error')}")
        if response["status_code"] == 200:
            return self._dialect.read(response["body"], request, sent)
        failure = Failure.from_response(response["status_code"], json.dumps(response["body"]))
        if failure.cause == "out_of_tokens":
            return self._dialect.read_out_of_tokens(request, sent)
        raise failure
