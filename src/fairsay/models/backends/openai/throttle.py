"""When the next call may start: stated limits, a window that adapts, and the waits that the server asks for."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fairsay.core.model import Model

log = logging.getLogger(__name__)

REACTION_SECONDS = 1.0  # Calls that were in flight together are refused together, and count as one signal.


class Throttle:
    """Limits the calls in flight to `window`, and spaces their starts."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.window = float(model.spec.concurrency)
        self._running = 0
        self._admission = asyncio.Lock()
        self._freed = asyncio.Event()
        self._next_start = 0.0
        self._slowed_until = 0.0

    @asynccontextmanager
    async def slot(self, tokens: float) -> AsyncIterator[None]:
        """Wait until a call of this many tokens may start, and count it as in flight meanwhile."""
        async with self._admission:
            while self._running >= int(self.window):
                self._freed.clear()
                await self._freed.wait()
            while (delay := self._next_start - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            self._next_start = time.monotonic() + self._model.spec.spacing(tokens)
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._freed.set()

    def speed_up(self) -> None:
        """Widen the window after a success, by one call for each full window."""
        self.window = min(self._model.spec.concurrency, self.window + 1 / self.window)

    def slow_down(self, wait: float | None) -> None:
        """Halve the window after a rate limit, and start no call for `wait` seconds."""
        now = time.monotonic()
        self._next_start = max(self._next_start, now + (wait or 0))
        if now >= self._slowed_until:
            self._slowed_until = now + max(wait or 0, REACTION_SECONDS)
            self.window = max(1, self.window / 2)
            waiting = f"waiting {wait:g} s as it asks, then " if wait else ""
            log.warning("%s is rate limited: %s%d calls at a time.", self._model.name, waiting, self.window)
