"""Weights and tokenizers, through transformers."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from fairsay.core.errors import StoppedError, UsageError, first_line
from fairsay.core.model import Model
from fairsay.models import first_layers, hub

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
transformers.logging.set_verbosity_error()
if not sys.stderr.isatty():
    transformers.logging.disable_progress_bar()


def pretrained(auto_class: Any, model: Model, other_source: str | None = None, **options: Any) -> Any:
    """Call `from_pretrained` for the model, and turn a failure into one line.

    `other_source` is loaded in its place, for a checkpoint that ships without its tokenizer.
    """
    spec = model.spec
    source, revision = (other_source, None) if other_source else (spec.target, spec.revision)
    # Given a name, transformers asks the hub for each file that a model may have, and waits long if it is down.
    is_tokenizer = auto_class is transformers.AutoTokenizer
    folder = hub.on_disk(source, revision, weights=not other_source, tokenizer=is_tokenizer)
    try:
        return auto_class.from_pretrained(
            folder or source, revision=revision, trust_remote_code=spec.trust_remote_code, **options
        )
    except Exception as error:  # Each format and hub failure has a type of its own.
        if _is_out_of_memory(error):
            raise StoppedError(f"{model.name} does not fit in memory.") from None
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{model.name} needs to run the code that comes with it. If you trust it, set "
                "`trust_remote_code = true` for it in models.toml."
            ) from None
        raise UsageError(f"Cannot load {model.name}: {first_line(error)}") from None


def weights(auto_class: Any, model: Model, device: str, unused: str | None = None, **overrides: Any) -> Any:
    """Load a model onto a device. Refuse one of another kind, which transformers would give random weights.

    Weights whose names start with `unused` may be missing.
    """
    dtype = "auto" if model.spec.dtype == "int8" else getattr(torch, model.spec.dtype)
    network, report = pretrained(auto_class, model, dtype=dtype, output_loading_info=True, **overrides)
    if missing := [key for key in report["missing_keys"] if not (unused and key.startswith(unused))]:
        raise UsageError(f"{model.name} is the wrong kind of model here: it lacks {min(missing)}.")
    with enough_memory(model, f"Its weights do not fit on {device}. Choose a smaller model, or another `device`."):
        return network.to(device).eval()


def language_model(model: Model, device: str, layers: int | None = None) -> Any:
    """Load a model that generates text, whole or up to a layer. One that also reads images is given none."""
    config = pretrained(transformers.AutoConfig, model)
    auto_class = (
        transformers.AutoModelForImageTextToText if _is_only_multimodal(config) else transformers.AutoModelForCausalLM
    )
    if layers is None or layers == getattr(config.get_text_config(), "num_hidden_layers", None):
        return weights(auto_class, model, device, config=config)
    if config.model_type in first_layers.PLAIN:
        config.num_hidden_layers = layers
        return weights(auto_class, model, device, config=config)
    cut_class, config = first_layers.cut_class(auto_class, model, config, layers)
    return first_layers.checked(weights(cut_class, model, device, config=config), model)


def _is_only_multimodal(config: Any) -> bool:
    """Tell whether this is a decoder that transformers can load only together with its image encoder."""
    return (
        type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and not config.is_encoder_decoder
    )


@contextmanager
def enough_memory(model: Model, advice: str) -> Iterator[None]:
    """Turn running out of memory in the block into a stop that can be resumed, with this advice."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
        raise StoppedError(f"{model.name} ran out of memory. {advice}") from None


def _is_out_of_memory(error: Exception) -> bool:
    """torch has a type for it on CUDA, and only a message on other devices."""
    phrases = ("can't allocate memory", "out of memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(phrase in str(error) for phrase in phrases)


def context_size(model: Model, config: Any, tokenizer: Any) -> int:
    """Return how many tokens the model can hold: as stated in models.toml, by its config or by its tokenizer."""
    stated = [getattr(config.get_text_config(), key, None) for key in ("max_position_embeddings", "max_seq_len")]
    positions = next((count for count in stated if count and count > 0), tokenizer.model_max_length)
    return int(model.spec.context_tokens or positions)


def longest_input(model: Model, network: Any, tokenizer: Any) -> int:
    """Return how many tokens an encoder or a classifier can read."""
    limits = [context_size(model, network.config, tokenizer), tokenizer.model_max_length]
    for name, table in network.named_modules():
        if name.endswith("embeddings.position_embeddings") and hasattr(table, "padding_idx"):
            # RoBERTa and its kin number their positions from after the padding token, so 514 hold 512 tokens.
            limits.append(len(table.weight) - (0 if table.padding_idx is None else table.padding_idx + 1))
    return int(min(limits))


def release() -> None:
    """Give back the memory of a model that nothing refers to any more."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
