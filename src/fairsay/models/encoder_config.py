"""How a sentence encoder is to be run, by the files that sentence-transformers saves with it."""

import json
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairsay.core.atomic import write_json
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest, file_sha256
from fairsay.core.model import Model, ModelSpec
from fairsay.models.hub import HubError, model_file, model_json
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

# All but `pooling` are left out where they change nothing, so that such an encoder keeps its stored calls.
ENCODER_FACTS = ("pooling", "prompt", "pooled_without_prompt", "lower_case", "dense")

# Each pooling, with its key in older files. Several are joined in this order.
_POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")  # Their names in torch.nn.


def is_sentence_encoder(spec: ModelSpec) -> bool:
    """Tell whether a model says that it is a sentence encoder, as some with a language model's architecture do."""
    with suppress(HubError):
        return any(kind == "Pooling" for kind, _ in _modules(spec))
    return False


def as_encoder(model: Model, workspace: Workspace) -> Model:
    """Add the facts of an encoder's configuration to a resolved model. One with none gets the mean of its tokens.

    Its longest input changes no embedding, so that is a setting and no fact.
    """
    spec = model.spec
    pin = workspace.root / "pins" / f"encoder-{digest(spec.model, spec.revision)}.json"
    try:
        stated = json.loads(pin.read_bytes()) if pin.exists() else _read(spec)
    except HubError as error:
        log.warning("%s Its features are the mean of its tokens, which may not be how it was trained.", error)
        stated = {}
    else:
        if not (pin.exists() or Path(spec.target).is_absolute()):
            write_json(pin, stated)
    facts = {"pooling": "mean"} | {name: stated[name] for name in ENCODER_FACTS if stated.get(name)}
    longest = spec.context_tokens or stated.get("longest_input")
    return replace(model, facts=model.facts | facts, spec=spec.model_copy(update={"context_tokens": longest}))


def _modules(spec: ModelSpec) -> list[tuple[str, str]]:
    """List the kind and the folder of each module that a text passes through."""
    try:
        return [(step["type"].rpartition(".")[2], step["path"]) for step in model_json(spec, "modules.json") or []]
    except (KeyError, TypeError, AttributeError):
        raise UsageError(f"modules.json of {spec.model} is not a list of modules with a `type` and a `path`.") from None


def _read(spec: ModelSpec) -> dict[str, Any]:
    modules = _modules(spec)
    if all(kind != "Pooling" for kind, _ in modules):
        return {}
    if modules[-1][0] == "Normalize":  # It only scales the vector, and a head scales its features itself.
        modules.pop()
    for (kind, _), expected in zip(modules, ["Transformer", "Pooling", *["Dense"] * len(modules)], strict=False):
        if kind != expected:
            raise _unsupported(spec, f"its module {kind}")
    pooling = _module_config(spec, modules[1][1])
    inputs = model_json(spec, "sentence_bert_config.json") or {}
    if "message" in (inputs.get("modality_config") or {}):
        raise _unsupported(spec, "how it puts a text into its chat template")
    prompts = model_json(spec, "config_sentence_transformers.json") or {}
    prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"))
    return {
        "pooling": _pooling(spec, pooling),
        "prompt": prompt,
        "pooled_without_prompt": bool(prompt) and not pooling.get("include_prompt", True),
        "lower_case": inputs.get("do_lower_case"),
        "dense": [_dense(spec, folder) for _, folder in modules[2:]],
        "longest_input": inputs.get("max_seq_length"),
    }


def _pooling(spec: ModelSpec, config: dict[str, Any]) -> str:
    names = {key: name for name, key in _POOLINGS.items()}
    keys = [key for key in {**names, **config} if key.startswith("pooling_mode_") and config.get(key)]
    stated = config.get("pooling_mode") or [names.get(key, key) for key in keys] or "mean"
    modes = [stated] if isinstance(stated, str) else stated
    if unknown := [mode for mode in modes if mode not in _POOLINGS]:
        raise _unsupported(spec, f"its pooling {unknown[0]!r}")
    return "+".join(modes)


def _dense(spec: ModelSpec, folder: str) -> dict[str, str]:
    config = _module_config(spec, folder)
    activation = str(config.get("activation_function", "Tanh")).rpartition(".")[2]
    if activation in _ACTIVATIONS and not config.get("use_residual"):
        for name in (f"{folder}/model.safetensors", f"{folder}/pytorch_model.bin"):
            if path := model_file(spec, name):
                return {"file": name, "sha256": file_sha256(path), "activation": activation}
    raise _unsupported(spec, f"the layer in its folder {folder}")


def _module_config(spec: ModelSpec, folder: str) -> dict[str, Any]:
    config = model_json(spec, f"{folder}/config.json")
    if not isinstance(config, dict):
        raise UsageError(f"{spec.model} lists the module {folder} in modules.json, but has no {folder}/config.json.")
    return config


def _unsupported(spec: ModelSpec, part: str) -> UsageError:
    return UsageError(f"{spec.model} cannot be run as it was trained: fairsay does not know {part}. Choose another.")
