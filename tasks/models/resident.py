"""The one model that this process keeps loaded, so that all stages share a load."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairsay.tasks.method.backend import Backend, Build, Generate
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.vocabulary import Runner

_loaded: dict[bool, tuple[tuple[Model, Runner], Backend]] = {}


def resident(model: Model, build: Build, *, runner: Runner = "local", classifier: bool = False) -> Generate:
    """Load the model, after freeing the last. A classifier has a place of its own."""
    if classifier not in _loaded or _loaded[classifier][0] != (model, runner):
        _free(classifier)
        # A batch runs at the provider, so there is nothing to spread.
        backend = _cluster(model, build) if runner == "ray" and not model.spec.batch else build(model)
        _loaded[classifier] = (model, runner), backend
    return _loaded[classifier][1].generate


def _cluster(model: Model, build: Build) -> Backend:
    from fairsay.tasks.models.cluster import Cluster

    return Cluster(model, build)


def unload() -> None:
    for place in list(_loaded):
        _free(place)


@contextmanager
def released() -> Iterator[None]:
    try:
        yield
    finally:
        unload()


def _free(place: bool) -> None:
    if place in _loaded:
        _loaded.pop(place)[1].close()
