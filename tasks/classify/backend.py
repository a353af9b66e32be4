"""Loads an NLI model or another text classifier."""

from fairsay.tasks.method.backend import Backend, Generate
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.vocabulary import Runner
from fairsay.tasks.models.resident import resident


def build(model: Model) -> Backend:
    """Load the classifier."""
    from fairsay.tasks.classify.classifier import Classifier  # A cached run never imports torch.

    return Classifier(model)


def load(model: Model, runner: Runner = "local") -> Generate:
    """Return the model's `generate`, loading it unless it is the one in memory."""
    return resident(model, build, runner=runner, role="reader")
