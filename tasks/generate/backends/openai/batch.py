"""OpenAI's Batch API. What was submitted is noted in the workspace first, so a restart collects and never resubmits."""

import asyncio
import json
import logging
import shutil
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import openai
from openai.types import Batch

from fairsay.tasks.files.atomic import atomically, write_json
from fairsay.tasks.generate.backends.openai.connection import Connection
from fairsay.tasks.generate.backends.openai.dialect import Dialect, Sent
from fairsay.tasks.generate.backends.openai.failures import Failure
from fairsay.tasks.method.backend import OnReply
from fairsay.tasks.method.errors import StoppedError
from fairsay.tasks.method.vocabulary import Request

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000
_ENDED = ("completed", "failed", "expired", "cancelled")


class Submission:
    """One batch's folder: its input, its output once fetched, and the calls not yet taken from it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.input = folder / "input.jsonl"
        self.output = folder / "output.jsonl"
        self.state: dict[str, Any] = json.loads((folder / "state.json").read_bytes())

    @classmethod
    def create(cls, parent: Path, lines: list[bytes], departures: dict[str, list[str]]) -> "Submission":
        folder = parent / uuid.uuid4().hex
        with atomically(folder / "input.jsonl") as draft:
            draft.write_bytes(b"".join(lines))
        write_json(folder / "state.json", {"open": departures})
        return cls(folder)

    def note(self, **facts: Any) -> None:
        self.state |= facts
        write_json(self.folder / "state.json", self.state)
        if not self.state["open"]:
            shutil.rmtree(self.folder)


class Batches:
    def __init__(self, connection: Connection, dialect: Dialect, record: OnReply) -> None:
        self._connection = connection
        self._client = connection.client
        self._dialect = dialect
        self._record = record
        self._spec = connection.model.spec
        self._folder = connection.model.notes / "batches"

    async def make(self, requests: Iterable[Request]) -> None:
        wanted = {request.key: request for request in requests}
        while wanted:  # A further round holds the calls that taught the dialect something.
            saved = [Submission(state.parent) for state in sorted(self._folder.glob("*/state.json"))]
            submissions = [submission for submission in saved if wanted.keys() & submission.state["open"].keys()]
            covered = {key for submission in submissions for key in submission.state["open"]}
            submissions += self._prepare(request for key, request in wanted.items() if key not in covered)
            for submission in submissions:
                await self._submit(submission)
            for submission in submissions:
                await self._fetch(submission)
                await self._collect(submission, wanted)

    def _prepare(self, requests: Iterable[Request]) -> Iterator[Submission]:
        lines: list[bytes] = []
        departures: dict[str, list[str]] = {}
        size = 0
        for request in requests:
            sent = self._dialect.put(request)
            entry = {"custom_id": request.key, "method": "POST", "url": "/v1/chat/completions", "body": sent.body}
            line = json.dumps(entry).encode() + b"\n"
            if lines and (len(lines) == MOST_REQUESTS or size + len(line) > MOST_BYTES):
                yield Submission.create(self._folder, lines, departures)
                lines, departures, size = [], {}, 0
            lines.append(line)
            departures[request.key] = sent.departures
            size += len(line)
        if lines:
            yield Submission.create(self._folder, lines, departures)

    async def _submit(self, submission: Submission) -> None:
        if "batch" in submission.state:
            return
        uploaded_before = "file" in submission.state
        if not uploaded_before:
            file = await self._retried(lambda: self._client.files.create(file=submission.input, purpose="batch"))
            submission.note(file=file.id)

        async def find_or_create() -> Batch:
            # A creation whose answer was lost has still made a batch.
            nonlocal uploaded_before
            if uploaded_before:
                async for batch in self._client.batches.list(limit=100):
                    if batch.input_file_id == submission.state["file"]:
                        return batch
            uploaded_before = True
            return await self._client.batches.create(
                input_file_id=submission.state["file"], endpoint="/v1/chat/completions", completion_window="24h"
            )

        submission.note(batch=(await self._retried(find_or_create)).id)
        log.info("Submitted batch %s. You can stop now: the same command collects it.", submission.state["batch"])

    async def _fetch(self, submission: Submission) -> None:
        if submission.output.exists():
            return
        while True:
            batch = await self._retried(lambda: self._client.batches.retrieve(submission.state["batch"]))
            if batch.status in _ENDED:
                break
            await asyncio.sleep(self._spec.poll_seconds)
        if batch.status == "failed":  # Refused whole, so nothing was paid for.
            submission.note(open={})
            causes = "; ".join(str(error.message) for error in (batch.errors and batch.errors.data) or [])
            raise StoppedError(f"Batch {batch.id} failed: {self._connection.endpoint.redact(causes)[:300]}")
        # An expired or cancelled batch still returns, and bills, the calls that it finished.
        files = [await self._download(file) for file in (batch.output_file_id, batch.error_file_id) if file]
        with atomically(submission.output) as draft:
            draft.write_text(self._connection.endpoint.redact("\n".join(files)), encoding="utf-8")

    async def _download(self, file: str) -> str:
        return (await self._retried(lambda: self._client.files.content(file))).text

    async def _collect(self, submission: Submission, wanted: dict[str, Request]) -> None:
        results = {entry["custom_id"]: entry for entry in _entries(submission.output)}
        still_open = dict(submission.state["open"])
        fatal = None
        for entry in _entries(submission.input):
            if (key := entry["custom_id"]) not in wanted or key not in still_open:
                continue
            request, sent = wanted[key], Sent(entry["body"], still_open.pop(key))
            try:
                reply, again = self._dialect.read(_body(results.get(key, {})), request, sent)
            except Failure as failure:
                again = self._dialect.adapts(failure, request, sent)
                fatal = failure if failure.is_fatal and not again else fatal
                reply = failure.as_reply(sent.body)
            if not again:
                reply.batched = True
                self._record(wanted.pop(key), reply)
        submission.note(open=still_open)
        if fatal:
            raise await self._connection.fatal(fatal)

    async def _retried(self, call: Callable[[], Awaitable[T]]) -> T:
        for attempt in range(self._spec.retries + 1):
            try:
                return await call()
            except openai.APIError as error:
                failure = self._connection.failure(error)
            if failure.is_fatal or failure.kind == "rejected":
                break
            await asyncio.sleep(failure.retry_after or self._spec.backoff_seconds * 2**attempt)
        raise await self._connection.fatal(failure)


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in path.read_bytes().split(b"\n") if line.strip())


def _body(result: dict[str, Any]) -> Any:
    response = result.get("response")
    if not response:
        raise Failure("transient", f"The batch ended without this call: {result.get('error')}")
    if response["status_code"] != 200:
        raise Failure.from_response(response["status_code"], json.dumps(response["body"]))
    return response["body"]
