"""Checkers that a user names: by their id, their file or folder, or the name of one that ships with fairsay."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairsay.checkers.checker import Checker, by_spans, cascade, with_thresholds
from fairsay.checkers.decision import ALL
from fairsay.checkers.heads.fitted import CLASSIFIED
from fairsay.checkers.heads.scored import ClassifierHead
from fairsay.checkers.strategies.steps import CLASSIFIER, ENTAILMENT, FEATURES, RETRIEVAL, Step
from fairsay.core.errors import UsageError, unknown
from fairsay.core.model import ASKING_AGAIN, Model, ModelSpec, without_address
from fairsay.core.vocabulary import ONE_SCORE
from fairsay.data import BUILT_IN_FILES
from fairsay.models import identity
from fairsay.models.config import config_path, find_spec, read_config
from fairsay.models.depth import DEPTH_FACTS
from fairsay.models.encoder_config import ENCODER_FACTS
from fairsay.plan.checkers import with_limits
from fairsay.plan.collection import find_collection
from fairsay.plan.features import KINDS, for_kind
from fairsay.plan.options import CheckerOptions
from fairsay.plan.thresholds import chosen_thresholds
from fairsay.store import registry
from fairsay.store.checker_file import CheckerFile, FindModel
from fairsay.store.checker_folder import MANIFEST, FineTuned, folder_of, read_manifest
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

_HEADS = ("fitted", "by-reason")  # The files that hold heads over a model's features.
_ADDED_FACTS = (*DEPTH_FACTS, *ENCODER_FACTS, *ASKING_AGAIN)  # Those that a checker adds to a model's own.


def checker_file(name: str) -> Path | None:
    """Return the file or folder that a checker's name stands for, or None for an id."""
    if name in BUILT_IN_FILES:
        return BUILT_IN_FILES[name]
    path = Path(name)
    return path if name.lower().endswith(".json") or path.is_file() or (path / MANIFEST).is_file() else None


def named_checkers(name: str, options: CheckerOptions, workspace: Workspace) -> list[Checker]:
    """Build the checker of that name. A fitted head gives one for claims and one for pairs."""
    path = checker_file(name)
    if path is None:
        return [registry.find(workspace, name).build(partial(_measured_model, options=options, workspace=workspace))]
    if path.is_dir():
        return _of_folder(name if name in BUILT_IN_FILES else str(path.resolve()), options, workspace)
    file = CheckerFile.read(path)
    find_model = model_finder(file, options, workspace)
    checkers = file.build(find_model, lambda: find_collection(options, workspace) if options.collection else None)
    for leaf in (leaf for checker in checkers for leaf in checker.leaves() if leaf.chain[-1].stage == FEATURES):
        if width := _feature_count(leaf.chain[-1].model):
            leaf.head.require_width(width + len(CLASSIFIED) * (leaf.chain[0].stage == CLASSIFIER))
    return checkers


def model_finder(file: CheckerFile, options: CheckerOptions, workspace: Workspace) -> FindModel:
    """Return the function that finds the model of each of a file's steps."""
    finder = partial(_fitted_model, files=file.model_files) if file.head in _HEADS else _measured_model
    return partial(finder, options=options, workspace=workspace)


def starting_point(name: str) -> CheckerFile | FineTuned | None:
    """Read a checker's file or manifest, if it has weights over features that `train --from` can move."""
    path = checker_file(name)
    found = path and (read_manifest(path) if path.is_dir() else CheckerFile.read(path))
    return found if isinstance(found, FineTuned) or (isinstance(found, CheckerFile) and found.head in _HEADS) else None


def _of_folder(target: str, options: CheckerOptions, workspace: Workspace) -> list[Checker]:
    """Build the checkers of a folder, for claims and for pairs."""
    folder = folder_of(target)
    manifest = read_manifest(folder)
    if isinstance(manifest, FineTuned):
        spec = ModelSpec(model=f"onnx:{target}", labels=manifest.encoder.outputs, multi_label=True)
        model = Model(
            manifest.name, spec, {"backend": "onnx", "encoder": manifest.encoder.model_dump(mode="json")}, folder
        )
    elif (inner := (folder / manifest.model).resolve()).is_relative_to(folder):
        spec = with_limits(manifest.name, ModelSpec(model=f"hf:{inner}"), options)
        model = identity.resolve(manifest.name, spec, workspace, generative=False)
    else:
        raise UsageError(f"{folder / MANIFEST} names a model outside its folder. Move the model there.")
    if strays := {reason or ONE_SCORE for reason in manifest.reasons} - {*model.spec.labels}:
        raise unknown("label", min(strays), model.spec.labels).prefixed(f"{folder / MANIFEST}: ")
    head = ClassifierHead(labels=(ONE_SCORE,), multi_label=model.spec.multi_label).with_cuts(manifest.reasons)
    steps = [Step(model, CLASSIFIER, kind, for_kind((("text", "{text}"),), kind)) for kind in KINDS]
    checkers = [by_spans(Checker(model.name, manifest.name, head, step), manifest.by) for step in steps]
    return [replace(checker, fitted_items=manifest.fitted_items) for checker in checkers]


def _feature_count(model: Model) -> int | None:
    """Read from a model's config how many features it gives. None where only running it would tell."""
    with suppress(UsageError):  # A cached run needs no model.
        if "layer" in model.facts or model.facts.keys() & ENCODER_FACTS == {"pooling"}:
            config = identity.read_model_config(model.spec)
            return None if "word_embed_proj_dim" in config else config.get("text_config", config).get("hidden_size")
    return None


def stored_ids(name: str, options: CheckerOptions, workspace: Workspace) -> list[str]:
    """Return the ids under which a named checker has run in this workspace: one for each kind of item."""
    if checker_file(name) is None:
        return [name]
    checkers = named_checkers(name, options, workspace)
    if stored := [checker.id for checker in checkers if workspace.current("checkers", checker.id)]:
        return stored
    variants = [record for record in registry.records(workspace) if _is_variant(record, checkers[0])]
    if not variants:
        raise UsageError(f"{name} has not run in this workspace. Measure it with `fairsay run --checker {name}`.")
    listed = "; ".join(f"{record.checker_id}, {record.strategy}" for record in variants)
    if len({record.kind for record in variants}) < len(variants):
        raise UsageError(f"{name} has run here with several sets of options. Give one's id: {listed}.")
    log.warning("%s has run here only with other options, as %s.", name, listed)
    return [record.checker_id for record in variants]


def _is_variant(record: CheckerRecord, checker: Checker) -> bool:
    """Tell whether a record is of this fit under `--only`, `--threshold` or `--by`."""
    has_name = re.fullmatch(rf"{re.escape(checker.strategy)}( \([^>]*\)| by \w+)*", record.strategy)
    return bool(has_name) and any(part.fitted_items == checker.fitted_items for part in record.walk())


def cascades(checkers: list[Checker], options: CheckerOptions, workspace: Workspace) -> list[Checker]:
    """Put the checker that `escalate` names behind each of these that judges its kind of item."""
    named = named_checkers(options.escalate, options, workspace)
    if options.only and not any(second.scored_reasons for second in named):
        raise UsageError(
            f"{options.escalate} would flag an escalated text for any reason, against --only. "
            "Escalate to a checker that scores each reason, or leave --only out."
        )
    by_reason = {reason: threshold for reason, threshold in chosen_thresholds(options).items() if reason != ALL}
    chosen = filter(None, (with_thresholds(second, by_reason, frozenset(options.only)) for second in named))
    seconds = {second.kind: second for second in chosen}
    found = [cascade(first, seconds[first.kind]) for first in checkers if first.kind in seconds]
    if not found:
        raise UsageError(
            f"There is nothing to escalate: {options.escalate} is for other kinds of text than the first checker."
        )
    return found


def _measured_model(step: StepRecord, options: CheckerOptions, workspace: Workspace) -> Model:
    """Find the very model of a stored step, under the user's settings of today or else under the recorded ones."""
    if step.stage == RETRIEVAL:
        return identity.collection(step.model, step.facts["collection"], workspace)
    recorded = ModelSpec.model_validate(step.spec)
    if recorded.backend in ("predictions", "baseline", "onnx"):  # These check their files as they load.
        return step.stand_in()
    specs = [recorded]
    with suppress(UsageError):
        stated = find_spec(step.model, config_path(options.models_file))
        if stated.backend == "openai":
            specs.insert(0, stated)
        elif _is_declared(step, options):
            specs.insert(0, _at_revision(stated, recorded).model_copy(update={"dtype": recorded.dtype}))
    for spec in specs:
        model = _resolve(step, spec, workspace)
        if without_address(model.facts) == without_address(step.facts):
            return replace(model, spec=with_limits(step.model, model.spec, options))
    raise UsageError(
        f"{step.model} has changed since this checker was measured, or was measured at another address or with other "
        "settings. Only your own models.toml can give those. Declare it there, or measure it again with `fairsay run`."
    )


def _fitted_model(step: StepRecord, files: dict[str, str], options: CheckerOptions, workspace: Workspace) -> Model:
    """Find the weights that a head was fitted on, in the number format of this machine or of models.toml."""
    spec = ModelSpec.model_validate(step.spec)
    if spec.backend == "onnx":
        return step.stand_in()
    if _is_declared(step, options):
        spec = _at_revision(find_spec(step.model, config_path(options.models_file)), spec)
    elif "layer" in step.facts:
        spec = spec.model_copy(update={"dtype": "auto"})
    model = _resolve(step, spec, workspace, files)
    if model.facts | {"dtype": None} != step.facts | {"dtype": None}:
        raise UsageError(
            f"{step.model} is not the model that this checker was fitted on, and a head cannot read another model's "
            "features. Give it the same files and settings in models.toml, or fit a head for it with `fairsay train`."
        )
    return replace(model, spec=with_limits(step.model, model.spec, options))


def _is_declared(step: StepRecord, options: CheckerOptions) -> bool:
    return step.model in read_config(config_path(options.models_file)).get("models", {})


def _at_revision(stated: ModelSpec, recorded: ModelSpec) -> ModelSpec:
    """Give the user's model the recorded revision, unless its code may run: a file must not choose that code."""
    is_open = stated.model == recorded.model and not (stated.revision or stated.trust_remote_code)
    return stated.model_copy(update={"revision": recorded.revision}) if is_open else stated


def _resolve(step: StepRecord, spec: ModelSpec, workspace: Workspace, files: dict[str, str] | None = None) -> Model:
    if "pooling" in step.facts and spec.dtype == "auto":
        spec = spec.model_copy(update={"dtype": step.facts["dtype"]})
    if "pooling" in step.facts and not spec.context_tokens:  # The encoder's longest input, as it was in the fit.
        spec = spec.model_copy(update={"context_tokens": step.spec.get("context_tokens")})
    model = identity.resolve(step.model, spec, workspace, generative=step.stage not in (ENTAILMENT, CLASSIFIER))
    added = {name: step.facts[name] for name in _ADDED_FACTS if name in step.facts}
    if identity.is_copy(spec, workspace, step.facts.get("weights"), files or {}):
        added["weights"] = step.facts["weights"]
    return replace(model, facts=model.facts | added)
