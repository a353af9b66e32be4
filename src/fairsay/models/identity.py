"""What a model name stands for. The workspace pins it, so a cached rerun needs no network and no model."""

import json
import logging
import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairsay.core.atomic import write_json
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.core.model import Model, ModelSpec
from fairsay.models import folders, vicuna
from fairsay.models.config import PAPER_NLI, USUAL_NLI, find_spec
from fairsay.models.endpoint import base_url
from fairsay.models.hub import CONFIG, commit_of, on_disk
from fairsay.store import parts
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

PASSAGES = 3
NLI_LABELS = ["entailment", "neutral", "contradiction"]
_ENGINE_FACTS = ("quantization", "kv_cache_dtype", "tokenizer", "hf_overrides")


def resolve(name: str, spec: ModelSpec, workspace: Workspace, *, generative: bool = True) -> Model:
    """Find the facts that identify a model. One that is not `generative` is a classifier, whose labels count too."""
    facts = {key: getattr(spec, key) for key in ("backend", "thinking_tokens", "extra_body", "single_string")}
    facts["thinking"] = {True: "on", False: "off", None: None}[spec.thinking]
    if spec.backend == "openai":
        spec = spec.model_copy(update={"base_url": base_url(spec)})
        facts |= {"stated": spec.identity} if spec.identity else {"endpoint": spec.base_url, "name": spec.target}
    else:
        pin = _pinned(spec, workspace, generative)
        facts |= {"weights": spec.identity or pin["revision"], "dtype": pin["dtype"]}
        facts["engine"] = {key: spec.engine[key] for key in _ENGINE_FACTS if key in spec.engine}
        facts["chat_template"] = spec.chat_template and vicuna.template_digest(spec.chat_template)
        revision = None if Path(spec.target).is_absolute() else pin["revision"]
        spec = spec.model_copy(update={"revision": revision, "dtype": pin["dtype"]})
        if not generative:
            spec = spec.model_copy(update=_labelling(spec, pin))
            facts |= {key: getattr(spec, key) for key in ("labels", "multi_label", "tokenizer")}
            facts["regression"] = pin.get("regression")
    # Unset facts stay out, so that a setting added in a later release changes no identity.
    facts = {key: value for key, value in facts.items() if value}
    return Model(name, spec, facts, workspace.root / "journal" / digest(facts))


def resolve_classifier(name: str, config: Path | None, workspace: Workspace) -> Model:
    """Resolve a classifier's name, which may go without `hf:`."""
    spec = find_spec(name, config, bare_is_hub=True)
    if spec.backend != "hf":
        raise UsageError(f"{name!r} cannot classify: give a hub name or a folder.")
    return resolve(name, spec, workspace, generative=False)


def default_nli(config: Path | None, workspace: Workspace) -> Model:
    """Resolve the paper's NLI model, or a stand-in for as long as that cannot be had."""
    try:
        return resolve_classifier(PAPER_NLI, config, workspace)
    except UsageError:
        log.warning("The paper's entailment model, %s, cannot be downloaded. Using %s.", PAPER_NLI, USUAL_NLI)
        return resolve_classifier(USUAL_NLI, config, workspace)


def is_copy(spec: ModelSpec, workspace: Workspace, weights: str | None, files: dict[str, str]) -> bool:
    """Tell whether a model's folder holds the model that a checker knows by this revision, or by these files."""
    if spec.backend == "openai" or not Path(spec.target).is_absolute():
        return False
    found = folders.hashes(_pinned(spec, workspace, generative=True))
    return weights == digest(folders.at_the_top(found)) or (bool(files) and files.items() <= found.items())


def repin(spec: ModelSpec, workspace: Workspace) -> None:
    """Move a hub model's pin to the hub's newest revision."""
    path = _pin_path(spec, workspace)
    if spec.backend != "openai" and not Path(spec.target).is_absolute() and path.exists():
        write_json(path, json.loads(path.read_bytes()) | {"revision": hub_revision(spec.target, spec.revision)})


def collection(name: str, version: str, workspace: Workspace, passages: Sequence[tuple[str, str]] = ()) -> Model:
    """Return a collection as the model of a retrieval step. It must be stored, unless its passages are given."""
    path = collection_path(workspace, version)
    if not passages and not path.exists():
        raise UsageError(f"The collection {name} is not in this workspace. Bring it in with `run --collection`.")
    facts = {"backend": "bm25", "collection": version, "passages": PASSAGES}
    return Model(name, ModelSpec(model=f"bm25:{path}"), facts, path.parent, passages)


def collection_path(workspace: Workspace, version: str) -> Path:
    """Return where a collection's passages are stored."""
    return workspace.root / "collections" / f"{version}.parquet"


def read_model_config(spec: ModelSpec) -> dict[str, Any]:
    """Read a local model's config.json, from its folder or the hub."""
    folder = Path(spec.target)
    if folder.is_absolute() and not (folder / CONFIG).is_file():
        raise UsageError(f"{folder} is not a model folder: it has no config.json.")
    found = folder if folder.is_absolute() else on_disk(spec.target, spec.revision)
    path = found / CONFIG if found else _hub_config(spec.target, spec.revision)
    return dict(json.loads(path.read_bytes()))


def hub_revision(repository: str, revision: str | None) -> str:
    """Ask the hub which commit a revision is. While the hub cannot be reached, it is the commit on disk."""
    folder = on_disk(repository, revision)
    if folder is None:
        return _hub_config(repository, revision).parent.name
    with suppress(Exception):  # The hub client lets its transport's own errors through.
        if folder.name != revision and (commit := commit_of(repository, CONFIG, revision)):
            return commit
    return folder.name


def _labelling(spec: ModelSpec, pin: dict[str, Any]) -> dict[str, Any]:
    # The paper's NLI model names no labels in its config.
    labels = [label.lower() for label in spec.labels] or (NLI_LABELS if spec.single_string else pin["labels"])
    if len(labels) != len(pin["labels"]):
        raise UsageError(f"{spec.model} has {len(pin['labels'])} labels, not the {len(labels)} stated for it.")
    named = [next((name for name in NLI_LABELS if label.startswith(name[:6])), label) for label in labels]
    return {"labels": named, "multi_label": spec.multi_label or pin["multi_label"]}


def _hub_config(repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(hf_hub_download(repository, CONFIG, revision=revision))
    except GatedRepoError:
        cause = "it is gated. Accept its licence on the hub, and set HF_TOKEN"
    except Exception as error:  # The hub client lets its transport's own errors through.
        cause = f"it is not a folder, and the Hugging Face hub did not serve it ({type(error).__name__})"
    raise UsageError(f"Cannot get the model {repository!r}: {cause}. Give hf:OWNER/NAME, hf:FOLDER or an alias.")


def _pin_path(spec: ModelSpec, workspace: Workspace) -> Path:
    return workspace.root / "pins" / f"{digest(spec.model, spec.revision, spec.dtype, spec.device)}.json"


def _pinned(spec: ModelSpec, workspace: Workspace, generative: bool) -> dict[str, Any]:
    path = _pin_path(spec, workspace)
    known: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
    pin: dict[str, Any] = {"model": spec.model} | known
    folder = Path(spec.target)
    if folder.is_absolute() and (folder.exists() or not known):
        pin |= folders.pin(folder, known)
    elif not known:
        pin["revision"] = hub_revision(spec.target, spec.revision)
    if not known:
        pin["dtype"] = _dtype(spec, generative)
    is_for_this_cpu = spec.dtype == "auto" and pin["dtype"] == "int8"  # Any other format runs anywhere.
    if is_for_this_cpu and _machine() not in pin.get("dtypes", {}):
        pin["dtypes"] = pin.get("dtypes", {}) | {_machine(): _dtype(spec, generative)}
    if not generative and pin.get("outputs_of") != pin["revision"]:
        try:
            pin |= _outputs(spec, pin["revision"])
        except UsageError:
            # An earlier release's pin does not say whether the model is a regression. With one output, it may well be.
            if len(pin.get("labels", [])) < 2 or "outputs_of" in pin or pin["revision"] != known["revision"]:
                raise
    if pin != known and parts.is_writable(workspace.root):
        write_json(path, pin)
    return pin | {"dtype": pin["dtypes"][_machine()]} if is_for_this_cpu else pin


def _machine() -> str:
    """Hash what shows that a workspace has moved to other hardware. Asking torch would slow a cached run."""
    settings = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "ATEN_CPU_CAPABILITY")]
    return digest(platform.node(), platform.machine(), Path("/dev/nvidiactl").exists(), settings)


def _outputs(spec: ModelSpec, revision: str) -> dict[str, Any]:
    """Read what a classifier's outputs mean."""
    config = read_model_config(spec.model_copy(update={"revision": revision}))
    names = config.get("id2label") or {str(index): f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    problem = config.get("problem_type")
    return {
        "outputs_of": revision,
        "labels": [str(names[index]).lower() for index in sorted(names, key=int)],
        "multi_label": problem in ("multi_label_classification", "regression") or len(names) == 1,
        "regression": problem == "regression",
    }


def _dtype(spec: ModelSpec, generative: bool) -> str:
    if spec.dtype == "int8" and (spec.backend == "vllm" or not generative):
        raise UsageError(f"dtype int8 is for hf: language models, not for {spec.model}.")
    if spec.dtype != "auto" or spec.backend == "vllm":
        return spec.dtype
    if not generative:
        return "float32"  # Classifiers are small, and some overflow in half precision.
    from fairsay.models.hardware import pick_device, pick_dtype

    return pick_dtype(pick_device(spec.device))
