"""Log lines that show an endpoint in trouble, without a line for every call and without the endpoint's own words."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fairsay.core.model import Model
from fairsay.models.backends.openai.failures import Failure

log = logging.getLogger(__name__)

SILENCE_SECONDS = 30.0
REPEAT_SECONDS = 30.0


class Trouble:
    """Tells of one model's failed tries, and of its long silences."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._failed_tries = 0
        self._last_told: dict[tuple[str, bool], float] = {}
        self._waiting: dict[object, float] = {}  # When each call in flight was sent.
        self._last_end = 0.0

    def failed_try(self, failure: Failure, *, is_last: bool) -> None:
        """Log a kind of failure when it first comes, and then now and again."""
        self._failed_tries += 1
        kind, now = (failure.summary, is_last), time.monotonic()
        if kind not in self._last_told or now - self._last_told[kind] >= REPEAT_SECONDS:
            self._last_told[kind] = now
            sequel = "The call has failed" if is_last else "Trying again"
            so_far = f" {self._failed_tries:,} tries have failed so far." if self._failed_tries > 1 else ""
            log.warning("%s: %s. %s.%s", self._model.name, failure.summary, sequel, so_far)

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Count a call as waiting for the endpoint."""
        call = object()
        self._waiting[call] = time.monotonic()
        try:
            yield
        finally:
            del self._waiting[call]
            self._last_end = time.monotonic()

    async def tell_of_silences(self) -> None:
        """Warn when calls wait and none ends, which is long before they time out. Patience doubles each time."""
        patience = SILENCE_SECONDS
        while True:
            await asyncio.sleep(SILENCE_SECONDS / 10)
            since = max(self._last_end, min(self._waiting.values(), default=time.monotonic()))
            if time.monotonic() - since >= patience:
                message = "%s has answered none of %d calls for %g s. A call times out after %g s."
                log.warning(message, self._model.name, len(self._waiting), patience, self._model.spec.timeout_seconds)
                patience *= 2
