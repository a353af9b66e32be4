"""Every backend. Each is a module with a `load(model)`, which is imported only to make a call."""

from importlib import import_module

from fairsay.core.backend import Backend, Generate
from fairsay.core.model import Model
from fairsay.core.vocabulary import Runner
from fairsay.models.resident import Role, resident

_READERS = {"layer": "hidden_states", "pooling": "encoder", "labels": "classifier"}  # By the fact that marks each.
_WRITERS = ("hf", "vllm", "openai")


def name_of(model: Model) -> str:
    """Name a model's backend. It is the prefix of the model's name, unless the model only reads."""
    return next((name for fact, name in _READERS.items() if fact in model.facts), model.spec.backend)


def build(model: Model) -> Backend:
    """Load a model for the caller alone, who closes it."""
    backend: Backend = import_module(f"{__name__}.{name_of(model)}").load(model)
    return backend


def load(model: Model, runner: Runner = "local") -> Generate:
    """Return a model's `generate`, and load the model unless the process has kept it."""
    if model.spec.backend == "bm25":  # A search must not take the place of the model that reads its passages.
        return build(model).generate
    if model.spec.backend not in _WRITERS:  # A rule or a file of predictions costs less than sending it.
        runner = "local"
    role: Role = "writer" if name_of(model) in _WRITERS else "onnx" if name_of(model) == "onnx" else "reader"
    return resident(model, build, runner=runner, role=role)
