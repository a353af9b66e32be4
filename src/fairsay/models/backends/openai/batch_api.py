"""The provider's side of one batch: the upload, the wait and the download."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import openai
from openai.types import Batch

from fairsay.core.atomic import atomically
from fairsay.core.errors import StoppedError
from fairsay.models.backends.openai.client import Client
from fairsay.models.backends.openai.failures import Failure
from fairsay.models.backends.openai.submission import Submission
from fairsay.models.backends.openai.trouble import Trouble

log = logging.getLogger(__name__)
T = TypeVar("T")

_ENDED = ("completed", "failed", "expired", "cancelled")


class BatchApi:
    """Takes a submission through the files and batches API. Each step is saved, and none is done twice."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._api = client.api
        self._spec = client.model.spec
        self._trouble = Trouble(client.model)

    async def submit(self, submission: Submission) -> None:
        """Upload the input and create the batch, unless an earlier run has."""
        if "batch" in submission.state:
            return
        may_exist = "file" in submission.state
        if not may_exist:
            file = await self._retried(lambda: self._api.files.create(file=submission.input, purpose="batch"))
            submission.update(file=file.id, file_status=file.status)
        await self._await_file(submission)

        async def find_or_create() -> Batch:
            # A creation whose answer was lost has still made a batch.
            nonlocal may_exist
            if may_exist:
                async for batch in self._api.batches.list(limit=100):
                    if batch.input_file_id == submission.state["file"]:
                        return batch
            may_exist = True
            return await self._api.batches.create(
                input_file_id=submission.state["file"], endpoint="/v1/chat/completions", completion_window="24h"
            )

        submission.update(batch=(await self._retried(find_or_create)).id)
        log.info("Submitted batch %s. You can stop now: the same command collects it.", submission.state["batch"])

    async def _await_file(self, submission: Submission) -> None:
        """Wait until the input file is processed. Azure refuses a batch before that."""
        while submission.state.get("file_status") in ("pending", "running"):
            await asyncio.sleep(min(self._spec.poll_seconds, 5))
            file = await self._retried(lambda: self._api.files.retrieve(submission.state["file"]))
            submission.update(file_status=file.status, file_problem=file.status_details)
        if submission.state.get("file_status") == "error":
            submission.discard()
            problem = self._client.endpoint.redact(str(submission.state.get("file_problem") or "no cause given"))
            raise StoppedError(f"The batch file {submission.state['file']} was refused.", excerpt=problem[:300])

    async def fetch(self, submission: Submission) -> None:
        """Wait for a batch to end, and save its output."""
        if submission.output.exists():
            return
        while True:
            batch = await self._retried(lambda: self._api.batches.retrieve(submission.state["batch"]))
            if batch.status in _ENDED:
                break
            await asyncio.sleep(self._spec.poll_seconds)
        if batch.status == "failed":  # Refused whole, so nothing was paid for.
            errors = (batch.errors and batch.errors.data) or []
            causes = self._client.endpoint.redact("; ".join(f"{error.code}: {error.message}" for error in errors))
            failure = Failure.from_response(400, causes)
            if failure.cause == "queue_full":
                raise failure
            submission.discard()
            raise StoppedError(f"Batch {batch.id} failed.", excerpt=causes[:300])
        # An expired or cancelled batch still returns, and bills, the calls that it finished.
        files = [await self._download(file) for file in (batch.output_file_id, batch.error_file_id) if file]
        with atomically(submission.output) as draft:
            draft.write_text(self._client.endpoint.redact("\n".join(files)), encoding="utf-8")

    async def _download(self, file: str) -> str:
        return (await self._retried(lambda: self._api.files.content(file))).text

    async def _retried(self, call: Callable[[], Awaitable[T]]) -> T:
        """Call the files or batches API, with retries. Raises the last Failure."""
        for attempt in range(self._spec.retries + 1):
            try:
                return await call()
            except openai.APIError as error:
                failure = self._client.failure(error)
            if failure.is_fatal or failure.is_final or failure.cause == "queue_full":
                break
            self._trouble.failed_try(failure, is_last=attempt == self._spec.retries)
            await asyncio.sleep(failure.retry_after or self._spec.backoff_seconds * 2**attempt)
        raise failure
