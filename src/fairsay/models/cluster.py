"""A backend spread over a Ray cluster.

Each worker is a Prefect task that loads the model once and takes shards until the model is freed. Replies travel
back one by one and only the driver writes, so workers need no shared disk, and a lost one takes no reply with it.
"""

import logging
import math
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import ExitStack, closing
from itertools import count, islice
from typing import Any

import ray
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect_ray import RayTaskRunner
from prefect_ray.context import remote_options

from fairsay.core.backend import Build, OnReply
from fairsay.core.errors import FairsayError, StoppedError, UsageError, first_line
from fairsay.core.model import Model
from fairsay.core.suspension import stop_if_suspended
from fairsay.core.vocabulary import Reply, Request

log = logging.getLogger(__name__)

SHARD_SIZE = 512
POLL_SECONDS = 0.05
LOSSES_PER_WORKER = 3


class Dispatcher:
    """Tracks which worker has which call. It lives on the head node, which the cluster cannot lose anyway."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._waiting: deque[Request] = deque()
        self._assigned: dict[int, dict[str, Request]] = defaultdict(dict)
        self._replies: list[tuple[Request, Reply]] = []
        self._shard_size = SHARD_SIZE
        self._closed = False

    def exchange(self, requests: list[Request]) -> list[tuple[Request, Reply]]:
        """Queue new requests, and return the replies that have come in since the last exchange."""
        self._waiting.extend(requests)
        if requests:
            self._shard_size = min(SHARD_SIZE, math.ceil(len(self._waiting) / self._workers))
        replies, self._replies = self._replies, []
        return replies

    def take(self, worker: int) -> list[Request] | None:
        """Assign the worker its next shard, which may be empty. None tells it to end."""
        shard = [self._waiting.popleft() for _ in range(min(self._shard_size, len(self._waiting)))]
        self._assigned[worker].update((request.key, request) for request in shard)
        return None if self._closed else shard

    def answer(self, worker: int, key: str, reply: Reply) -> None:
        """Accept a reply, unless its call is no longer this worker's."""
        if request := self._assigned[worker].pop(key, None):
            self._replies.append((request, reply))

    def requeue(self, worker: int) -> None:
        """Put a lost worker's unanswered calls back at the front of the queue."""
        self._waiting.extendleft(self._assigned.pop(worker, {}).values())

    def close(self) -> None:
        """Tell each worker to end when it next asks for a shard."""
        self._closed = True


@task(task_run_name="worker {number}: {model.name}", cache_policy=NO_CACHE, persist_result=False)
def work(number: int, model: Model, build: Build, dispatcher: Any) -> None:
    """Load the model, and answer shards of calls until the dispatcher closes."""

    def record(request: Request, reply: Reply) -> None:
        ray.get(dispatcher.answer.remote(number, request.key, reply))

    with closing(build(model)) as backend:
        while (shard := ray.get(dispatcher.take.remote(number))) is not None:
            if shard:
                backend.generate(shard, record)
            else:
                time.sleep(POLL_SECONDS)


class Cluster:
    """A backend that hands its calls to workers, each of which runs the backend that `build` makes."""

    def __init__(self, model: Model, build: Build) -> None:
        _connect()
        self._model, self._build = model, build
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._worker_count, self._resources = workers_for(model, nodes)
        log.info("Spreading %s over %d Ray workers, each with %s.", model.name, self._worker_count, self._resources)
        on_head = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
        self._dispatcher = ray.remote(Dispatcher).options(**on_head).remote(self._worker_count)
        self._stack = ExitStack()
        self._runner = self._stack.enter_context(RayTaskRunner())
        self._numbers = count(1)
        self._workers = dict(self._start() for _ in range(self._worker_count))

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Send the requests to the workers, and record each reply as it comes back."""
        queue, open_calls = iter(requests), 0
        most_open_calls = 2 * SHARD_SIZE * self._worker_count
        while True:
            more = list(islice(queue, most_open_calls - open_calls))
            if not more and not open_calls:
                return
            failure = self._replace_lost()
            replies = ray.get(self._dispatcher.exchange.remote(more))
            open_calls += len(more) - len(replies)
            for request, reply in replies:
                record(request, reply)
            if failure:
                raise failure
            stop_if_suspended()
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """End the workers, which frees their models."""
        self._dispatcher.close.remote()
        running = [future.wrapped_future for future in self._workers.values()]
        for straggler in ray.wait(running, num_returns=len(running), timeout=1)[1]:
            ray.cancel(straggler, force=True)
        ray.kill(self._dispatcher)
        self._stack.close()

    def _start(self) -> tuple[int, Any]:
        number = next(self._numbers)
        parameters = {"number": number, "model": self._model, "build": self._build, "dispatcher": self._dispatcher}
        # One task a process, so that its end frees the GPU. Ray's retries would not requeue its calls.
        with remote_options(**self._resources, max_calls=1, max_retries=0, scheduling_strategy="SPREAD"):
            return number, self._runner.submit(work, parameters)

    def _replace_lost(self) -> FairsayError | None:
        """Start a worker for each that has died. Return the error that ends the stage, if there is one."""
        for number, future in list(self._workers.items()):
            if not ray.wait([future.wrapped_future], timeout=0)[0]:
                continue
            del self._workers[number]
            try:
                future.result()
            except FairsayError as error:
                return error
            except Exception as error:
                if max([number, *self._workers]) > LOSSES_PER_WORKER * self._worker_count:
                    return StoppedError(f"Ray's workers keep dying: {first_line(error)}")
                log.warning("Lost Ray worker %d. Its unanswered calls go to the others.", number)
            ray.get(self._dispatcher.requeue.remote(number))
            self._workers.update([self._start()])
        return None


def workers_for(model: Model, nodes: list[dict[str, float]]) -> tuple[int, dict[str, float]]:
    """Decide how many workers to start, and what each asks for: GPUs if there are any, or else a node's CPUs."""
    spec = model.spec
    processors = [node["CPU"] for node in nodes if node.get("CPU")]
    if not processors:
        raise UsageError("The Ray cluster has no node with a CPU to give.")
    if spec.backend == "openai":
        return len(processors), {"num_cpus": 1}
    gpus = spec.engine.get("tensor_parallel_size", 1)
    if fitting := sum(int(node.get("GPU", 0) // gpus) for node in nodes):
        if spec.dtype != "int8" and spec.device != "cpu":
            return fitting, {"num_cpus": 1, "num_gpus": gpus}
        log.warning("%s is set up for a CPU. Give it a `dtype` in models.toml to use the cluster's GPUs.", model.name)
    return len(processors), {"num_cpus": min(processors)}


def _connect() -> None:
    """Join a running cluster. Starting one would open ports, which is the user's decision."""
    try:
        address = os.environ.get("RAY_ADDRESS") or "auto"
        ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionError:
        raise UsageError("No Ray cluster was found. Start one with `ray start --head`, or set RAY_ADDRESS.") from None
