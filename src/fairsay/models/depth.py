"""How many layers a language model has, and which of them a head reads. A cached run never imports torch."""

from typing import Any

from fairsay.core.errors import UsageError
from fairsay.core.model import Model
from fairsay.store.upgrades import EXACT_CUT, cut_facts

DEPTH = 0.55  # The share of a language model's layers that is run. docs/train.md says how it was chosen.
DEPTH_FACTS = ("layer", EXACT_CUT)

_COUNTS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")


def depth_facts(model: Model, config: dict[str, Any], layer: int | None) -> dict[str, Any]:
    """Return the facts that say which state of a language model is read. `layer` is the user's choice."""
    if config.get("is_encoder_decoder"):
        raise UsageError(
            f"{model.name} is an encoder-decoder ({config.get('model_type')}), whose layers a head cannot read. "
            "Give a chat model or a sentence encoder as the --model."
        )
    text = config.get("text_config") or config
    layers = next((text[key] for key in _COUNTS if text.get(key)), None) or _by_transformers(model)
    if layer and layer > layers:
        raise UsageError(f"{model.name} has {layers} layers, so there is no layer {layer}.")
    return {"layer": layer or max(1, round(DEPTH * layers))} | cut_facts(config.get("model_type"))


def _by_transformers(model: Model) -> int:
    """Count the layers of a model whose config.json leaves their number to a default, or lists them."""
    from transformers import AutoConfig

    from fairsay.models.loading import pretrained

    if layers := getattr(pretrained(AutoConfig, model).get_text_config(), "num_hidden_layers", None):
        return int(layers)
    raise UsageError(f"The config of {model.name} does not say how many layers it has. Give another --model.")
