"""The checkers that only a study has: other people's classifiers, and probes of whether an explanation matters."""

from collections.abc import Sequence

from fairsay.checkers.chains import ablated, classifier_checker, decided_by
from fairsay.checkers.checker import Checker
from fairsay.core.errors import UsageError, unknown
from fairsay.core.model import Model
from fairsay.files.shapes import LABELS
from fairsay.files.sheet import plain_name
from fairsay.models import identity
from fairsay.models.config import config_path
from fairsay.plan.checkers import find_model
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace


def probes(checkers: Sequence[Checker], options: RunOptions, workspace: Workspace) -> list[Checker]:
    """Make further checkers that ask whether the explanation matters."""
    two_step = [checker for checker in checkers if checker.explains_first]
    if (options.decider or options.ablations) and not two_step:
        raise UsageError("--decider and --ablate need a strategy of two steps or more, such as few-fp+zero-cls.")
    probes = [ablated(checker, ablation) for checker in two_step for ablation in dict.fromkeys(options.ablations)]
    if options.decider:
        decider = find_model(options.decider, options, workspace)
        probes += [decided_by(checker, decider) for checker in two_step if checker.model != decider.name]
    return probes


def classifiers(options: RunOptions, workspace: Workspace) -> list[Checker]:
    """Make a checker of each Hugging Face classifier that the options name."""
    config, stated = config_path(options.models_file), options.flag_labels
    if stated and not options.classifiers:
        raise UsageError("--flag-label would have no effect, as there is no classifier. Leave it out.")
    models = [identity.resolve_classifier(name, config, workspace) for name in options.classifiers]
    known = dict.fromkeys(label for model in models for label in model.spec.labels)
    if strays := [label for label in stated if label.lower() not in known]:
        raise unknown("label", strays[0], known)
    return [_classifier(model, stated) for model in models]


def _classifier(model: Model, stated: Sequence[str]) -> Checker:
    labels = model.spec.labels
    flagged = [label for label in labels if label in map(str.lower, stated)]
    flagged = flagged or [label for label in labels if plain_name(label) in (*LABELS["unacceptable"], *LABELS["harms"])]
    if not flagged:
        raise UsageError(f"Say with --flag-label which labels of {model.name} mean unacceptable: {', '.join(labels)}.")
    return classifier_checker(model, flagged)
