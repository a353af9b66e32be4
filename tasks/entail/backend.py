from fairsay.tasks.method.model import Model
from fairsay.tasks.method.vocabulary import Runner
from fairsay.tasks.models.resident import Backend, resident
from fairsay.tasks.store.meter import Ask


def build(model: Model) -> Backend:
    from fairsay.tasks.entail.classifier import Classifier  # A cached run never imports torch.

    return Classifier(model)


def load(model: Model, runner: Runner = "local") -> Ask:
    return resident(model, build, runner=runner, classifier=True)
