"""Prefect's runner, which starts a process for each run of a deployment."""

import asyncio
import signal
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event
from typing import Any, cast
from uuid import UUID

from prefect import Flow
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

POLL_SECONDS = 2


class BackgroundRunner:
    """A runner in a thread of its own, so that Ctrl-C and SIGTERM can stop it in good order."""

    def __init__(self) -> None:
        self._runner = Runner(name="fairsay", query_seconds=POLL_SECONDS, prefetch_seconds=POLL_SECONDS)
        self._stop = Event()
        self._ended: Future[None] = Future()

    def add(self, flow: Flow[..., Any], **settings: Any) -> UUID:
        """Deploy a flow under its own name, and return the deployment's id."""
        # A file path as entry point would not be found from an installed wheel.
        deployment = flow.to_deployment(flow.name, entrypoint_type=EntrypointType.MODULE_PATH, **settings)
        return cast(UUID, self._runner.add_deployment(deployment))  # type: ignore[arg-type]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start runs for the length of the block. Those that are still going at its end are cancelled."""
        with ThreadPoolExecutor(1) as pool:
            self._ended = pool.submit(copy_context().run, asyncio.run, self._serve())
            try:
                yield
            finally:
                self._stop.set()
        self._ended.result()

    def has_ended(self, within: float) -> bool:
        """Wait at most this many seconds for the runner to fail."""
        return bool(wait([self._ended], within).done)

    async def _serve(self) -> None:
        # A terminal sends Ctrl-C to the runs as well, and they would crash. They inherit this mask.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        serving = asyncio.create_task(self._runner.start())
        while not serving.done():
            await asyncio.wait([serving], timeout=0.2)
            if self._stop.is_set() and self._runner.started:
                await self._runner.astop()
        await serving
