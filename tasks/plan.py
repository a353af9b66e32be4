"""From options to checkers and corpora. Every mistake that can be seen ahead is refused here, before a model loads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec as find_module
from pathlib import Path

from fairsay.tasks.ingest import authors
from fairsay.tasks.ingest.catalogue import catalogue
from fairsay.tasks.ingest.sources import data_folder
from fairsay.tasks.method.checkers import Checker, entailment_checker, llm_checker
from fairsay.tasks.method.errors import UsageError, unknown
from fairsay.tasks.method.layout import HUB
from fairsay.tasks.method.model import Model, ModelSpec
from fairsay.tasks.method.packs import Pack
from fairsay.tasks.method.vocabulary import NliForm
from fairsay.tasks.models import identity
from fairsay.tasks.models.config import config_path, find_spec
from fairsay.tasks.options import RunOptions
from fairsay.tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Study:
    corpora: tuple[str, ...]
    traces: int = 1
    entail: bool = False


STUDIES = {
    "none": Study(("sample",)),
    "unilc": Study(("climate", "health", "hsd", "sbic", "toxigen", "mgfn"), entail=True),
    "cot": Study(("stereoset",), traces=5),
}


@dataclass(frozen=True)
class Plan:
    workspace: Workspace
    data: Path | None
    corpora: list[str]
    checkers: list[Checker]

    def by_model(self) -> dict[str, list[Checker]]:
        names = dict.fromkeys(checker.model for checker in self.checkers)
        return {name: [checker for checker in self.checkers if checker.model == name] for name in names}


def make_plan(options: RunOptions) -> Plan:
    corpora = find_corpora(options.corpora or STUDIES[options.study].corpora)
    kinds = {kind for c in corpora for kind in (catalogue()[c] if c in catalogue() else catalogue()["sample"]).kinds}
    data = data_folder(options.data)
    workspace = Workspace.open(options.workspace)
    return Plan(workspace, data, corpora, make_checkers(options, kinds, workspace))


def make_checkers(options: RunOptions, kinds: Iterable[str], workspace: Workspace) -> list[Checker]:
    if options.runner == "ray" and find_module("prefect_ray") is None:
        raise UsageError("--runner ray needs Ray. Install the extra with `uv sync --extra ray`.")
    study = STUDIES[options.study]
    pack = find_pack(options.prompts, data_folder(options.data), workspace)
    strategies = _strategies(options, pack, set(kinds))
    config = config_path(options.models_file)
    models = [_model(name, options, config, workspace) for name in dict.fromkeys(options.models)]
    checkers = [
        llm_checker(model, pack, name, options.traces or study.traces) for model in models for name in strategies
    ]
    if options.entail or options.nli_model or study.entail:
        checkers += _entailment_checkers(checkers, options, pack, config, workspace)
    return checkers


def find_corpora(names: Sequence[str]) -> list[str]:
    paths = {name: Path(name).resolve() for name in names if name not in catalogue() and not name.startswith(HUB)}
    for name, path in paths.items():
        if not path.is_file():
            raise unknown("corpus", name, [*catalogue(), "the path of a labelled file", f"{HUB}OWNER/NAME:SPLIT"])
    corpora = list(dict.fromkeys(str(paths.get(name, name)) for name in names))
    files = [path.name for path in set(paths.values())]
    if len(set(files)) < len(files):
        raise UsageError("Two corpus files have the same name, and a corpus goes by its file's name. Rename one.")
    return corpora


def find_pack(name: str, data: Path | None, workspace: Workspace) -> Pack:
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
    known = pack.strategies if options.study == "none" else Pack().strategies
    fitting = [name for name, strategy in pack.strategies.items() if strategy.items in kinds]
    for name in options.strategies:
        if name not in pack.strategies:
            raise unknown("strategy", name, pack.strategies)
        if name not in fitting:
            needs = pack.strategies[name].items
            raise UsageError(f"{name!r} checks {needs}s, and there are none here. Choose from: {', '.join(fitting)}.")
    if options.study != "none":
        papers = {kind for corpus in STUDIES[options.study].corpora for kind in catalogue()[corpus].kinds}
        fitting = [name for name in fitting if name in known and known[name].items in papers]
        if not fitting and not options.strategies:
            raise UsageError(f"The study {options.study!r} checks {', '.join(papers)}s, and there are none here.")
    return list(dict.fromkeys(options.strategies or fitting))


def _model(name: str, options: RunOptions, config: Path | None, workspace: Workspace) -> Model:
    spec = find_spec(name, config)
    if "*" in spec.target and spec.backend == "openai":
        raise UsageError(f"{name!r} is a pattern, for `watch`. Name one model, as in {name.partition(':')[0]}:NAME.")
    return identity.resolve(name, with_limits(name, spec, options), workspace)


def with_limits(name: str, spec: ModelSpec, options: RunOptions) -> ModelSpec:
    if options.concurrency:
        spec = spec.model_copy(update={"concurrency": options.concurrency, "batch_size": options.concurrency})
    if options.max_cost and spec.backend == "openai" and spec.prices is None:
        raise UsageError(f"--max-cost needs the prices of {name}. Give it `prices` in models.toml.")
    return spec


def _entailment_checkers(
    checkers: Sequence[Checker], options: RunOptions, pack: Pack, config: Path | None, workspace: Workspace
) -> list[Checker]:
    if not (grounded := [checker for checker in checkers if checker.grounded]):
        return []
    if options.nli_model:
        nli = identity.resolve_classifier(options.nli_model, config, workspace)
    else:
        nli = identity.default_nli(config, workspace)
    # The paper's supposition suits the model that was trained on it, and no other.
    usual: NliForm = "supposition" if nli.spec.single_string else "claim"
    form = usual if options.nli_form == "auto" else options.nli_form
    return [entailment_checker(checker, nli, pack, form) for checker in grounded]
