"""A language model without its later layers, whose state is that of the whole model after the last one kept."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from fairsay.core.errors import UsageError, first_line
from fairsay.core.model import Model
from fairsay.store.upgrades import refuse_inexact_cut

# For these, lowering `num_hidden_layers` does nothing but drop layers. Others derive scales or sizes from it.
PLAIN = ("granite", "llama", "mistral", "qwen2", "qwen3", "smollm3")
_NOT_TEXT = re.compile("vision|visual|image|audio")


def cut_class(auto_class: Any, model: Model, config: Any, layers: int) -> tuple[Any, Any]:
    """Return a class that is built from the whole config, and drops its later layers before any weight is loaded.

    The config to load it with comes second.
    """
    refuse_inexact_cut(model, config.model_type)
    try:
        with torch.device("meta"):
            whole = auto_class.from_config(config, trust_remote_code=model.spec.trust_remote_code)
        count, stated = len(_layers(whole)), config.get_text_config().num_hidden_layers
    except Exception as error:  # Each architecture has errors of its own.
        raise _refusal(model, config, first_line(error)) from None
    if count != stated:
        raise _refusal(model, config, f"its config has {stated} layers, and its code {count}")
    original = type(whole)

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:  # noqa: N807
        original.__init__(self, *arguments, **options)
        del _layers(self)[layers:]

    if hasattr(config, "quantization_config"):  # A text model's own config may have been taken out of this one.
        whole.config.quantization_config = config.quantization_config
    # transformers finds a checkpoint's layout by the name and the module of its class.
    return type(original.__name__, (original,), {"__init__": __init__, "__module__": original.__module__}), whole.config


def checked(network: Any, model: Model) -> Any:
    """Refuse a network that, with its later layers gone, does not run each of the others once and in order."""
    layers, calls = _layers(network), list[nn.Module]()
    hooks = [layer.register_forward_hook(lambda called, *_: calls.append(called)) for layer in layers]
    try:
        with torch.no_grad():
            last_states(network, torch.arange(4, device=network.device)[None])
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise _refusal(model, network.config, first_line(error)) from None
    finally:
        for hook in hooks:
            hook.remove()
    if calls != list(layers):
        raise _refusal(model, network.config, "it does not run its layers once each, in order")
    return network


def last_states(network: Any, ids: Tensor) -> Tensor:
    """Run the network without its output layer, and return each token's normalised state."""
    states: Tensor = _body(network)(input_ids=ids, use_cache=False).last_hidden_state
    return states


def _body(network: Any) -> Any:
    return network.model if network.base_model is network else network.base_model  # Llama 4 misnames its base.


def _layers(network: Any) -> nn.ModuleList:
    """Find the list of layers: the one with the most weights, outside the parts that read images or sound."""
    named = _body(network).named_modules()
    lists = [module for name, module in named if isinstance(module, nn.ModuleList) and not _NOT_TEXT.search(name)]
    return max(lists, key=lambda layers: sum(weight.numel() for weight in layers.parameters()))


def _refusal(model: Model, config: Any, cause: str) -> UsageError:
    return UsageError(
        f"{model.name} ({config.model_type}) cannot be stopped after one of its layers: {cause.rstrip('.')}. "
        "Give another --model."
    )
