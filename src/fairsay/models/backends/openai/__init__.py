"""`openai:`: any endpoint that speaks OpenAI's chat completions."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from fairsay.core.backend import OnReply
from fairsay.core.errors import StoppedError
from fairsay.core.model import Model
from fairsay.core.providers import PROVIDERS
from fairsay.core.suspension import stop_if_suspended
from fairsay.core.vocabulary import Request
from fairsay.models.backends.openai import batch, live
from fairsay.models.backends.openai.client import Client
from fairsay.models.backends.openai.dialect import Dialect
from fairsay.models.backends.openai.ollama import Ollama
from fairsay.models.endpoint import Endpoint

T = TypeVar("T")


class OpenAI:
    """The backend of one model at an endpoint. What it learns of the endpoint lasts across stages."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._endpoint = Endpoint.of(model.spec)
        self._dialect: Dialect | None = None

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Make the calls, live or in batches, and record each reply as it arrives."""
        _run(self._generate(requests, record))

    def close(self) -> None:
        """Do nothing: each `generate` closes the connections that it opened."""

    async def _generate(self, requests: Iterable[Request], record: OnReply) -> None:
        async with Client(self._model, self._endpoint) as client:
            self._dialect = self._dialect or await _find_dialect(client)
            sender = batch.Batches if self._model.spec.batch else live.Calls
            await sender(client, self._dialect, record).make(requests)


async def _find_dialect(client: Client) -> Dialect:
    spec, provider = client.model.spec, await client.provider()
    if PROVIDERS[provider].has_ollama_api and not spec.prefill and not await Ollama(client).continues_prefill():
        spec = spec.model_copy(update={"prefill": "none"})
    return Dialect(spec, provider)


def list_models(model: Model) -> list[str]:
    """List the names of all models at this model's endpoint."""

    async def names() -> list[str]:
        async with Client(model, Endpoint.of(model.spec)) as client:
            served = await client.models()
            if served is None:
                raise StoppedError(f"{client.endpoint.url} gave no list of models.")
            return sorted(entry["id"] for entry in served)

    return _run(names())


def _run(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in a thread: the caller may have a running loop, and a signal must not land inside `record`."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # Or asyncio logs one that a signal hides.

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    running = _threads(os.getpid()).submit(copy_context().run, run)
    try:
        while not running.done():
            wait([running], timeout=0.2)  # Prefect cancels between bytecodes, not inside a blocked call.
            _stop_if_suspended(running)
    except BaseException:
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)
        wait([running])
        raise
    return task.result()


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """Return a process's threads for calls, of which there are as many as have been needed at once.

    They are used again because each new thread may get another of malloc's arenas, which keeps about 10 MB. The
    argument is there because a forked process has none of its parent's threads.
    """
    return ThreadPoolExecutor(sys.maxsize, thread_name_prefix="fairsay-openai")


def _stop_if_suspended(running: "Future[None]") -> None:
    """Calls in flight are paid for, so they get a moment to arrive. Those that hang are then given up."""
    try:
        stop_if_suspended()
    except BaseException:
        wait([running], timeout=live.DRAIN_SECONDS)
        raise


load = OpenAI
