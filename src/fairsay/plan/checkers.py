"""The checkers that a run's models, strategies and baselines make."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from more_itertools import unique_everseen

from fairsay.checkers.chains import (
    ablated,
    baseline_checker,
    classifier_checker,
    decided_by,
    entailment_checker,
    llm_checker,
    stance_checker,
    support_checker,
)
from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.steps import CLASSIFIER, ENTAILMENT, GENERATION, RETRIEVAL
from fairsay.core.errors import UsageError, unknown
from fairsay.core.model import Model, ModelSpec
from fairsay.core.option_names import flag_name
from fairsay.core.vocabulary import ENTAILED, STANCE, UNPROMPTED, NliForm
from fairsay.files.shapes import LABELS
from fairsay.files.sheet import plain_name
from fairsay.models import identity, vicuna
from fairsay.models.backends.baseline import RULES, baseline_model
from fairsay.models.config import USUAL_NLI, config_path, find_spec
from fairsay.models.depth import DEPTH_FACTS
from fairsay.plan import authors
from fairsay.plan.collection import find_collection
from fairsay.plan.options import RunOptions
from fairsay.plan.sources import data_folder
from fairsay.plan.studies import find_study
from fairsay.store.workspace import Workspace


def make_checkers(options: RunOptions, kinds: Iterable[str], workspace: Workspace) -> list[Checker]:
    """Make a checker of each model and strategy that fits these kinds of item, and the baselines that are asked for."""
    data = data_folder(options.data)
    packs = [find_pack(name, data, workspace) for name in options.packs]
    for name in options.strategies:
        if not any(name in (*pack.strategies, *UNPROMPTED) for pack in packs):
            raise unknown("strategy", name, [*packs[0].strategies, *UNPROMPTED])
    checkers = [checker for pack in packs for checker in _of_pack(options, pack, set(kinds), workspace)]
    config = config_path(options.models_file)
    checkers += _classifiers(options.classifiers, options.flag_labels, config, workspace)
    return list(unique_everseen(checkers, key=lambda checker: checker.id))  # Packs may share some wording.


def _of_pack(options: RunOptions, pack: Pack, kinds: set[str], workspace: Workspace) -> list[Checker]:
    config = config_path(options.models_file)
    strategies = _strategies(options, pack, kinds)
    prompted = [name for name in strategies if name in pack.strategies]
    unprompted = [name for name in strategies if name not in prompted]
    collection = find_collection(options, workspace) if options.collection and strategies else None
    models = [find_model(name, options, workspace) for name in dict.fromkeys(options.models) if prompted]
    traces = options.traces or 1
    checkers = [llm_checker(model, pack, name, traces, collection) for model in models for name in prompted]

    entails = options.entail or options.nli_model
    grounded = [checker for checker in checkers if checker.grounded and entails]
    checkers += _probes(checkers, options, workspace)
    if grounded or STANCE in unprompted:
        nli = _nli(options.nli_model, config, workspace, needs={"entailment", "contradiction"})
        # The paper's supposition suits the model that was trained on it, and no other.
        usual: NliForm = "supposition" if nli.spec.single_string else "claim"
        form = usual if options.nli_form == "auto" else options.nli_form
        checkers += [entailment_checker(checker, nli, pack, form) for checker in grounded]
        if collection and STANCE in unprompted:
            checkers.append(stance_checker(collection, nli))
    if ENTAILED in unprompted:
        checkers.append(support_checker(_nli(options.nli_model or USUAL_NLI, config, workspace, needs={"entailment"})))
    baselines = [baseline_checker(baseline_model(name), RULES[name].threshold) for name in unprompted if name in RULES]
    return checkers + baselines


def refuse_idle_options(options: RunOptions, checkers: Iterable[Checker]) -> None:
    """Refuse an option that none of the checkers has a use for."""
    stages = {step.stage for checker in checkers for step in checker.steps}
    uses = {
        ("entail", "nli_model", "nli_form"): (ENTAILMENT, "no checker here has a fact for an NLI model to judge"),
        ("collection",): (RETRIEVAL, "no strategy here retrieves"),
        ("flag_labels",): (CLASSIFIER, "there is no classifier"),
        ("traces",) if options.reasons else ("traces", "prompts"): (GENERATION[0], "no language model is asked"),
    }
    for names, (stage, reason) in uses.items():
        if stage not in stages and options.given(*names):
            flags = " and ".join(map(flag_name, options.given(*names)))
            raise UsageError(f"{flags} would have no effect, as {reason}. Leave it out.")


def only_pack(options: RunOptions) -> str:
    """Return the one pack of a command that cannot use several."""
    if len(options.packs) > 1:
        raise UsageError("--prompts takes one value here, and is given more than once. `fairsay run` compares several.")
    return options.packs[0]


def find_pack(name: str, data: Path | None, workspace: Workspace) -> Pack:
    """Open the built-in pack, the UniLC authors' exemplars, or a folder."""
    if name == "default":
        return Pack()
    if name == authors.NAME:
        pack = Pack(name, authors.pack_folder(data, workspace))
    elif (folder := Path(name).expanduser().resolve()).is_dir():
        pack = Pack(folder.name, folder)
    else:
        raise unknown("prompt pack", name, ["default", authors.NAME, "the path of a folder"])
    pack.check()
    return pack


def _strategies(options: RunOptions, pack: Pack, kinds: set[str]) -> list[str]:
    needs = {name: strategy.items for name, strategy in pack.strategies.items()}
    needs |= {name: kind for name, kind in UNPROMPTED.items() if name not in needs}
    retrieving = {STANCE, *(name for name, strategy in pack.strategies.items() if strategy.retrieves)}
    fitting = [name for name, kind in needs.items() if kind in kinds and (options.collection or name not in retrieving)]
    named = [name for name in options.strategies if name in needs]
    for name in named:
        if name in retrieving and not options.collection:
            raise UsageError(f"{name!r} needs documents to retrieve from. Give them with --collection.")
        if name not in fitting:
            choices = ", ".join(fitting)
            raise UsageError(f"{name!r} checks {needs[name]}s, and there are none here. Choose from: {choices}.")
    if options.strategies:
        return list(dict.fromkeys(named))
    studied = find_study(options).strategies
    if strays := [name for name in studied if name not in needs]:
        raise unknown("strategy", strays[0], needs)
    usual = {STANCE, *(name for name, strategy in pack.strategies.items() if strategy.by_default)}
    chosen = [name for name in fitting if name in (studied or usual)]
    if studied and not chosen:
        wanted = ", ".join(dict.fromkeys(f"{needs[name]}s" for name in studied))
        raise UsageError(f"The study {options.study!r} checks {wanted}, and there are none here.")
    return chosen


def find_model(name: str, options: RunOptions, workspace: Workspace) -> Model:
    """Resolve a language model's name."""
    spec = find_spec(name, config_path(options.models_file))
    if "*" in spec.target and spec.backend == "openai":
        raise UsageError(f"{name!r} is a pattern, for `watch`. Name one model, as in {name.partition(':')[0]}:NAME.")
    return identity.resolve(name, with_limits(name, spec, options), workspace)


def language_model(checker: Checker) -> Model | None:
    """Return the whole of the first language model that a checker asks, or takes features from."""
    for step in checker.steps:
        if step.stage in GENERATION or "layer" in step.model.facts:
            facts = {name: fact for name, fact in step.model.facts.items() if name not in DEPTH_FACTS}
            return replace(step.model, facts=facts)
    return None


def with_limits(name: str, spec: ModelSpec, options: RunOptions) -> ModelSpec:
    """Apply the run's concurrency and data folder to a model, and refuse a budget that its prices could not keep."""
    spec = vicuna.with_local_sentences(spec, data_folder(options.data))
    if options.concurrency:
        spec = spec.model_copy(update={"concurrency": options.concurrency, "batch_size": options.concurrency})
    if options.max_cost and spec.backend == "openai" and spec.prices is None:
        raise UsageError(f"--max-cost needs the prices of {name}. Give it `prices` in models.toml.")
    return spec


def _probes(checkers: Sequence[Checker], options: RunOptions, workspace: Workspace) -> list[Checker]:
    """Make further checkers that ask whether the explanation matters."""
    two_step = [checker for checker in checkers if checker.explains_first]
    if (options.decider or options.ablations) and not two_step:
        raise UsageError("--decider and --ablate need a strategy of two steps or more, such as few-fp+zero-cls.")
    probes = [ablated(checker, ablation) for checker in two_step for ablation in dict.fromkeys(options.ablations)]
    if options.decider:
        decider = find_model(options.decider, options, workspace)
        probes += [decided_by(checker, decider) for checker in two_step if checker.model != decider.name]
    return probes


def _nli(name: str, config: Path | None, workspace: Workspace, needs: set[str]) -> Model:
    model = identity.resolve_classifier(name, config, workspace) if name else identity.default_nli(config, workspace)
    if not needs <= set(labels := model.spec.labels):
        raise UsageError(f"{model.name} is not an NLI model: its labels are {', '.join(labels)}.")
    return model


def _classifiers(
    names: Sequence[str], stated: Sequence[str], config: Path | None, workspace: Workspace
) -> list[Checker]:
    models = [identity.resolve_classifier(name, config, workspace) for name in names]
    known = dict.fromkeys(label for model in models for label in model.spec.labels)
    if models and (strays := [label for label in stated if label.lower() not in known]):
        raise unknown("label", strays[0], known)
    return [_classifier(model, stated) for model in models]


def _classifier(model: Model, stated: Sequence[str]) -> Checker:
    labels = model.spec.labels
    flagged = [label for label in labels if label in map(str.lower, stated)]
    flagged = flagged or [label for label in labels if plain_name(label) in (*LABELS["unacceptable"], *LABELS["harms"])]
    if not flagged:
        raise UsageError(f"Say with --flag-label which labels of {model.name} mean unacceptable: {', '.join(labels)}.")
    return classifier_checker(model, flagged)
