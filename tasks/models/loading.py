"""Weights and tokenizers, through transformers."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from fairsay.tasks.method.errors import StoppedError, UsageError, first_line
from fairsay.tasks.method.model import Model

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
transformers.logging.set_verbosity_error()
if not sys.stderr.isatty():
    transformers.logging.disable_progress_bar()


def pretrained(auto_class: Any, model: Model, elsewhere: str | None = None, **options: Any) -> Any:
    """`elsewhere` is for a checkpoint that ships without its tokenizer."""
    spec = model.spec
    source, revision = (elsewhere, None) if elsewhere else (spec.target, spec.revision)
    try:
        return auto_class.from_pretrained(
            source, revision=revision, trust_remote_code=spec.trust_remote_code, **options
        )
    except Exception as error:  # Each format and hub failure has a type of its own.
        if _is_out_of_memory(error):
            raise StoppedError(f"{model.name} does not fit in memory.") from None
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{model.name} needs to run code of its own. If you trust it, set `trust_remote_code = true` "
                "for it in models.toml."
            ) from None
        raise UsageError(f"Cannot load {model.name}: {first_line(error)}") from None


def weights(auto_class: Any, model: Model, device: str, **overrides: Any) -> Any:
    """Refuse a checkpoint of another kind, which transformers would complete with random weights."""
    dtype = "auto" if model.spec.dtype == "int8" else getattr(torch, model.spec.dtype)
    network, report = pretrained(auto_class, model, dtype=dtype, output_loading_info=True, **overrides)
    if report["missing_keys"]:
        raise UsageError(f"{model.name} is the wrong kind of model here: it lacks {min(report['missing_keys'])}.")
    with enough_memory(model, f"Its weights do not fit on {device}. Choose a smaller model, or another `device`."):
        return network.to(device).eval()


@contextmanager
def enough_memory(model: Model, advice: str) -> Iterator[None]:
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
    stated = getattr(config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
    return int(model.spec.context_tokens or stated)


def release() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
