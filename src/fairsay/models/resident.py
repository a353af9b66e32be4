"""The models that this process keeps loaded, so that stages share a load: one in each role."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from threading import RLock
from typing import Literal, NamedTuple

from fairsay.core.backend import Backend, Build, Generate, OnReply
from fairsay.core.model import Model, without_asking_again
from fairsay.core.vocabulary import Request, Runner

Role = Literal["writer", "reader", "onnx"]  # An encoder in ONNX is small, and must not displace the model beside it.


class _Loaded(NamedTuple):
    model: Model
    runner: Runner
    backend: Backend


_loaded: dict[Role, _Loaded] = {}
# Held while a model of this process loads, runs or is freed. One model uses every core anyway, and loading one changes
# settings of torch that all threads share.
IN_PROCESS = RLock()


def resident(model: Model, build: Build, *, runner: Runner, role: Role) -> Generate:
    """Load a model and return its `generate`. If another model holds its role, that one is freed first."""
    model = replace(model, facts=without_asking_again(model.facts))  # A repeat needs no second load.

    def backend() -> Backend:
        with IN_PROCESS:
            current = _loaded.get(role)
            if current is None or (current.model, current.runner) != (model, runner):
                _free(role)
                # A batch runs at the provider, so there is nothing to spread.
                loaded = _cluster(model, build) if runner == "ray" and not model.spec.batch else build(model)
                _loaded[role] = _Loaded(model, runner, loaded)
            return _loaded[role].backend

    def generate(requests: Iterable[Request], record: OnReply) -> None:
        with nullcontext() if model.spec.backend == "openai" and runner == "local" else IN_PROCESS:
            backend().generate(requests, record)  # Another thread may have given its role to another model.

    backend()
    return generate


def unload() -> None:
    """Free every loaded model."""
    with IN_PROCESS:
        for role in list(_loaded):
            _free(role)


@contextmanager
def released() -> Iterator[None]:
    """Free every loaded model when the block ends."""
    try:
        yield
    finally:
        unload()


def _cluster(model: Model, build: Build) -> Backend:
    from fairsay.models.cluster import Cluster

    return Cluster(model, build)


def _free(role: Role) -> None:
    if role in _loaded:
        _loaded.pop(role).backend.close()
