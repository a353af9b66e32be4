"""The threads that make the queued calls: one for all models in this process, and several for each endpoint."""

import time
from collections.abc import Callable, Mapping, Sequence
from threading import Lock, Thread

from fairsay.checkers.strategies.steps import Step
from fairsay.checking.loaded import LoadedModels
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.passes import calling_between_passes
from fairsay.service.calls import Ask, CallQueue, Share, end_finished

BATCH_CALLS = 64
GATHER_SECONDS = 0.05  # The longest that a model idles for the clients that it has just answered to come back.
BRIEF_SECONDS = 0.25  # A batch this brief answers all its clients at its end, so that they stay together.


class _AbandonedError(Exception):
    """No client waits for the rest of a batch."""


class Workers:
    """Makes the calls of all clients. `on_batch` is told the size of each batch that a model in this process runs."""

    def __init__(self, models: LoadedModels, on_batch: Callable[[int], None]) -> None:
        self._models, self._on_batch = models, on_batch
        self._queues: dict[str | None, CallQueue] = {}  # By endpoint. None is for the models in this process.
        self._next_start: dict[str, float] = {}
        self._scheduling = Lock()

    async def ask(self, step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        """Return the replies by key. If this is cancelled, the calls that remain are dropped."""
        spec = step.model.spec
        endpoint = step.model.identity if spec.backend == "openai" else None
        if endpoint not in self._queues:
            queue = self._queues[endpoint] = CallQueue()
            for work in [self._call_endpoint] * spec.concurrency if endpoint else [self._run_models]:
                Thread(target=work, args=[queue], name="fairsay-calls", daemon=True).start()
        return await self._queues[endpoint].ask(step, requests)

    def close(self) -> None:
        """Have each thread end after the call that it is making."""
        for queue in list(self._queues.values()):
            queue.close()

    def _call_endpoint(self, queue: CallQueue) -> None:
        """Make one call at a time, so that a slow call holds up no other."""
        while queue.wait():
            if batch := queue.take(1):
                [(ask, [request])] = batch
                self._wait_for_rate_limits(ask, request)
                self._call(batch)
                end_finished([ask])

    def _wait_for_rate_limits(self, ask: Ask, request: Request) -> None:
        model = ask.step.model
        with self._scheduling:
            start = max(time.monotonic(), self._next_start.get(model.identity, 0))
            self._next_start[model.identity] = start + model.spec.spacing(request.characters / 4 + request.max_tokens)
        time.sleep(max(0, start - time.monotonic()))

    def _run_models(self, queue: CallQueue) -> None:
        """Run batch after batch. Without a pause between them, the first client to return would get one to itself."""
        while queue.wait():
            if batch := queue.take(BATCH_CALLS):
                started = time.monotonic()
                clients = self._run_batch(queue, batch)
                if batch[0].ask.size_class == 0:
                    pause = min(GATHER_SECONDS, (time.monotonic() - started) / 2)
                    queue.wait(for_asks=min(clients, BATCH_CALLS), seconds=pause)

    def _run_batch(self, queue: CallQueue, batch: list[Share]) -> int:
        """Run a batch, and share the time evenly with shorter asks. Return how many clients waited at its end."""
        asks = [share.ask for share in batch]
        started = turn_ends = time.monotonic()

        def between_passes() -> None:
            nonlocal turn_ends
            paused = time.monotonic()
            if paused - started > BRIEF_SECONDS:
                end_finished(asks)
            if all(ask.has_ended for ask in asks):
                raise _AbandonedError
            if paused >= turn_ends and (shorter := queue.take(BATCH_CALLS, below_class=asks[0].size_class)):
                self._run_batch(queue, shorter)
                turn_ends = 2 * time.monotonic() - paused

        self._on_batch(sum(len(share.requests) for share in batch))
        with calling_between_passes(between_passes):
            self._call(batch)
        return len(queue) + end_finished(asks)

    def _call(self, batch: list[Share]) -> None:
        """Make a batch's calls. If that fails, each client's are made alone, so that only the one at fault fails."""
        requests: dict[str, Request] = {}
        askers: dict[str, list[Ask]] = {}
        for ask, share in batch:
            for request in share:
                if request.key not in ask.replies and not ask.has_ended:
                    requests[request.key] = request
                    askers.setdefault(request.key, []).append(ask)

        def record(request: Request, reply: Reply) -> None:
            for ask in askers[request.key]:
                ask.replies[request.key] = reply

        try:
            if requests:
                self._models.call(batch[0].ask.step, list(requests.values()), record)
            return
        except Exception as failure:
            if len(batch) == 1:
                batch[0].ask.failure = failure
                return
        for alone in batch:
            self._call([alone])
