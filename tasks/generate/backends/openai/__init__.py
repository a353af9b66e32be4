"""`openai:`: any endpoint that speaks OpenAI's chat completions."""

import asyncio
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

from fairsay.tasks.generate.backends.openai import batch, live
from fairsay.tasks.generate.backends.openai.connection import Connection
from fairsay.tasks.generate.backends.openai.dialect import Dialect
from fairsay.tasks.method.backend import OnReply
from fairsay.tasks.method.errors import StoppedError
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.vocabulary import Request
from fairsay.tasks.models.endpoint import Endpoint

T = TypeVar("T")


class OpenAI:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._endpoint = Endpoint.of(model.spec)
        self._dialect: Dialect | None = None

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        _run(self._generate(requests, record))

    def close(self) -> None:
        """Each `generate` closes its own connections."""

    async def _generate(self, requests: Iterable[Request], record: OnReply) -> None:
        async with Connection(self._model, self._endpoint) as connection:
            self._dialect = self._dialect or Dialect(self._model.spec, await connection.provider())
            sender = batch.Batches if self._model.spec.batch else live.Calls
            await sender(connection, self._dialect, record).make(requests)


def list_models(model: Model) -> list[str]:
    async def names() -> list[str]:
        async with Connection(model, Endpoint.of(model.spec)) as connection:
            if (served := await connection.models()) is None:
                raise StoppedError(f"{connection.endpoint.url} gave no list of models.")
            return sorted(entry["id"] for entry in served)

    return _run(names())


def _run(work: Coroutine[Any, Any, T]) -> T:
    """In a thread: the caller may have a running loop, and a signal must not land inside `record`."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(copy_context().run, run)
        try:
            while not running.done():
                wait([running], timeout=0.2)  # Prefect cancels between bytecodes, not inside a blocked call.
        except BaseException:
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)
            raise
    return task.result()


load = OpenAI
