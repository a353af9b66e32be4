"""The checkers that a run's models, strategies and baselines make."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from more_itertools import unique_everseen

from fairsay.checkers.chains import (
    baseline_checker,
    entailment_checker,
    llm_checker,
    stance_checker,
    support_checker,
)
from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.steps import ENTAILMENT, GENERATION, RETRIEVAL
from fairsay.core.errors import UsageError, unknown
from fairsay.core.model import Model, ModelSpec
from fairsay.core.option_names import flag_name
from fairsay.core.vocabulary import ENTAILED, STANCE, UNPROMPTED, NliForm
from fairsay.models import identity, vicuna
from fairsay.models.backends.baseline import RULES, baseline_model
from fairsay.models.config import USUAL_NLI, config_path, find_spec
from fairsay.models.depth import DEPTH_FACTS
from fairsay.plan import authors
from fairsay.plan.collection import find_collection
from fairsay.plan.options import CallOptions, CheckerOptions
from fairsay.plan.sources import data_folder
from fairsay.store.workspace import Workspace


def make_checkers(
    options: CheckerOptions, kinds: Iterable[str], workspace: Workspace, studied: Sequence[str] = ()
) -> list[Checker]:
    """Make a checker of each model and strategy that fits these kinds of item, and the baselines that are asked for.

    `studied` are a named study's strategies, which take the place of the usual ones.
    """
    data = data_folder(options.data)
    packs = [find_pack(name, data, workspace) for name in options.packs]
    for name in options.strategies:
        if not any(name in (*pack.strategies, *UNPROMPTED) for pack in packs):
            raise unknown("strategy", name, [*packs[0].strategies, *UNPROMPTED])
    checkers = [checker for pack in packs for checker in _of_pack(options, pack, set(kinds), studied, workspace)]
    return list(unique_everseen(checkers, key=lambda checker: checker.id))  # Packs may share some wording.


def _of_pack(
    options: CheckerOptions, pack: Pack, kinds: set[str], studied: Sequence[str], workspace: Workspace
) -> list[Checker]:
    config = config_path(options.models_file)
    strategies = _strategies(options, pack, kinds, studied)
    prompted = [name for name in strategies if name in pack.strategies]
    unprompted = [name for name in strategies if name not in prompted]
    collection = find_collection(options, workspace) if options.collection and strategies else None
    models = [find_model(name, options, workspace) for name in dict.fromkeys(options.models) if prompted]
    traces = options.traces or 1
    checkers = [llm_checker(model, pack, name, traces, collection) for model in models for name in prompted]

    entails = options.entail or options.nli_model
    grounded = [checker for checker in checkers if checker.grounded and entails]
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


def refuse_idle_options(options: CheckerOptions, checkers: Iterable[Checker]) -> None:
    """Refuse an option that none of the checkers has a use for."""
    stages = {step.stage for checker in checkers for step in checker.steps}
    uses = {
        ("entail", "nli_model", "nli_form"): (ENTAILMENT, "no checker here has a fact for an NLI model to judge"),
        ("collection",): (RETRIEVAL, "no strategy here retrieves"),
        ("traces",) if options.reasons else ("traces", "prompts"): (GENERATION[0], "no language model is asked"),
    }
    for names, (stage, reason) in uses.items():
        if stage not in stages and options.given(*names):
            flags = " and ".join(map(flag_name, options.given(*names)))
            raise UsageError(f"{flags} would have no effect, as {reason}. Leave it out.")


def only_pack(options: CheckerOptions) -> str:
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


def _strategies(options: CheckerOptions, pack: Pack, kinds: set[str], studied: Sequence[str]) -> list[str]:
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
    if strays := [name for name in studied if name not in needs]:
        raise unknown("strategy", strays[0], needs)
    usual = {STANCE, *(name for name, strategy in pack.strategies.items() if strategy.by_default)}
    chosen = [name for name in fitting if name in (studied or usual)]
    if studied and not chosen:
        wanted = ", ".join(dict.fromkeys(f"{needs[name]}s" for name in studied))
        raise UsageError(f"This study checks {wanted}, and there are none here.")
    return chosen


def find_model(name: str, options: CallOptions, workspace: Workspace) -> Model:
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


def with_limits(name: str, spec: ModelSpec, options: CallOptions) -> ModelSpec:
    """Apply the run's concurrency and data folder to a model, and refuse a budget that its prices could not keep."""
    spec = vicuna.with_local_sentences(spec, data_folder(options.data))
    if options.concurrency:
        spec = spec.model_copy(update={"concurrency": options.concurrency, "batch_size": options.concurrency})
    if options.max_cost and spec.backend == "openai" and spec.prices is None:
        raise UsageError(f"--max-cost needs the prices of {name}. Give it `prices` in models.toml.")
    return spec


def _nli(name: str, config: Path | None, workspace: Workspace, needs: set[str]) -> Model:
    model = identity.resolve_classifier(name, config, workspace) if name else identity.default_nli(config, workspace)
    if not needs <= set(labels := model.spec.labels):
        raise UsageError(f"{model.name} is not an NLI model: its labels are {', '.join(labels)}.")
    return model
