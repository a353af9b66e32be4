"""The queue in which the clients' calls to models wait, and the order in which they leave it."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Condition
from typing import NamedTuple

from fairsay.checkers.strategies.steps import Step
from fairsay.core.vocabulary import Reply, Request

SMALLEST_SIZE = 1024  # In characters. Asks up to this size are all equally short.
SIZE_RATIO = 4  # Between one class of size and the next.
CALL_CHARACTERS, WRITTEN_TOKEN_CHARACTERS = 64, 32  # Roughly as much work as a call, and as a token that it may write.
BATCH_CHARACTERS = 32_000  # A batch with this much text takes in no further client.


@dataclass(eq=False)
class Ask:
    """One client's requests for one step. It ends when all have replies, when they fail, or when the client goes."""

    step: Step
    requests: Sequence[Request]
    woken: asyncio.Future[None]
    replies: dict[str, Reply] = field(default_factory=dict)
    failure: Exception | None = None
    has_ended: bool = False
    taken: int = 0  # How many of the requests have left the queue.

    def __post_init__(self) -> None:
        # The prompt's own words are left out, as a model computes them once for all texts.
        wording = sum(len(template) for _, template in self.step.prompt)
        self.characters = sum(max(0, request.characters - wording) for request in self.requests)
        each_call = CALL_CHARACTERS + WRITTEN_TOKEN_CHARACTERS * self.step.max_tokens
        size = self.characters + each_call * len(self.requests)
        self.size_class = math.ceil(math.log(max(1, size / SMALLEST_SIZE), SIZE_RATIO))

    @property
    def is_answered(self) -> bool:
        """Whether every request has its reply."""
        return len(self.replies) == len(self.requests)


def end_finished(asks: Sequence[Ask]) -> int:
    """From a worker's thread, wake the clients whose asks are answered or have failed. Return how many they are."""
    finished = [ask for ask in asks if (ask.is_answered or ask.failure) and not ask.has_ended]
    for ask in finished:
        ask.has_ended = True

    def wake() -> None:
        for ask in finished:
            if not ask.woken.done():
                ask.woken.set_result(None)

    if finished:
        with suppress(RuntimeError):  # The loop is closed if the server was forced to end.
            finished[0].woken.get_loop().call_soon_threadsafe(wake)
    return len(finished)


class Share(NamedTuple):
    """The requests of one ask that go into a batch."""

    ask: Ask
    requests: Sequence[Request]


class CallQueue:
    """Asks take turns: one that does not fit in a batch goes to the back with the rest of its requests."""

    def __init__(self) -> None:
        self._asks: deque[Ask] = deque()
        self._changed = Condition()
        self._wanted = 1  # A worker is woken once this many asks wait.
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._asks)

    async def ask(self, step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        """Queue distinct requests, and wait for their replies. If this is cancelled, the rest are never made."""
        ask = Ask(step, requests, asyncio.get_running_loop().create_future())
        with self._changed:
            self._asks.append(ask)
            if len(self._asks) >= self._wanted:
                self._changed.notify(len(requests))
        try:
            await ask.woken
        finally:
            with self._changed:
                ask.has_ended = True
                if ask.taken < len(requests):
                    self._asks.remove(ask)
        if ask.failure and not ask.is_answered:
            raise ask.failure
        return ask.replies

    def wait(self, *, for_asks: int = 1, seconds: float | None = None) -> bool:
        """Wait until this many asks are in the queue, or the time is up. Return False once the queue is closed."""
        with self._changed:
            self._wanted = for_asks
            self._changed.wait_for(lambda: len(self._asks) >= for_asks or self._is_closed, seconds)
            return not self._is_closed

    def take(self, most: int, *, below_class: float = math.inf) -> list[Share]:
        """Take up to `most` requests: from the oldest ask, and then from others of the same step and class of size."""
        batch: list[Share] = []
        characters = 0
        with self._changed:
            for ask in [ask for ask in self._asks if ask.size_class < below_class and not ask.has_ended]:
                first = batch[0].ask if batch else ask
                if (ask.step.id, ask.size_class) != (first.step.id, first.size_class):
                    continue
                share = Share(ask, ask.requests[ask.taken : ask.taken + most])
                batch.append(share)
                ask.taken += len(share.requests)
                self._asks.remove(ask)
                if ask.taken < len(ask.requests):
                    self._asks.append(ask)
                most, characters = most - len(share.requests), characters + ask.characters
                if not most or characters >= BATCH_CHARACTERS:
                    break
        return batch

    def close(self) -> None:
        """End the workers' waiting."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
