"""A local model's files, from its folder or the hub. Nothing here imports torch."""

import json
from pathlib import Path
from typing import Any

from fairsay.core.errors import UsageError, first_line
from fairsay.core.hashing import file_sha256
from fairsay.core.model import ModelSpec

CONFIG = "config.json"
HUB_SECONDS = 5  # How long a model that is on disk waits for the hub.
_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "spiece.model", "spm.model", "vocab.json", "vocab.txt")
_HASHED = (CONFIG, "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")  # Beside the weights.


def on_disk(repository: str, revision: str | None, *, weights: bool = True, tokenizer: bool = False) -> Path | None:
    """Return the folder in the hub's cache that has a model's weights, its tokenizer or both. The hub is not asked.

    With no revision, it is the latest download. Weights are fetched last, so a folder that has them is whole.
    """
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    branch = cache / "refs" / (revision or "main")
    commit = branch.read_text().strip() if branch.is_file() else revision
    folders = sorted(cache.glob("snapshots/*"), key=lambda folder: (folder.name == commit, folder.stat().st_mtime))
    for folder in reversed(folders):
        has_tokenizer = not tokenizer or any((folder / name).exists() for name in _TOKENIZERS)
        if (folder.name == commit or not revision) and has_tokenizer and (not weights or _weight_files(folder)):
            return folder
    return None


def file_hashes(spec: ModelSpec) -> dict[str, str]:
    """Hash the weights, the config and the tokenizer of a model that is on disk."""
    folder = Path(spec.target) if Path(spec.target).is_absolute() else on_disk(spec.target, spec.revision)
    if folder is None or not (weights := _weight_files(folder)):
        return {}
    return {name: file_sha256(folder / name) for name in [*weights, *_HASHED] if (folder / name).exists()}


def _weight_files(folder: Path) -> list[str]:
    """Name the files of weights that transformers would load from a folder, or none if any is missing."""
    for whole in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{whole}.index.json"
        names = sorted(set(json.loads(index.read_bytes())["weight_map"].values())) if index.exists() else [whole]
        if all((folder / name).exists() for name in names):
            return names
    return []


def model_file(spec: ModelSpec, name: str) -> Path | None:
    """Find one of a model's files. None means that the model has no such file, and never that the hub is down."""
    if Path(spec.target).is_absolute():
        path = Path(spec.target, name)
        return path if path.is_file() else None
    if (folder := on_disk(spec.target, spec.revision)) and (folder / name).is_file():
        return folder / name
    from huggingface_hub import hf_hub_download

    try:
        if folder:
            commit_of(spec.target, name, spec.revision)
        return Path(hf_hub_download(spec.target, name, revision=spec.revision))
    except Exception as error:  # The hub client lets its transport's own errors through.
        # It reports a mirror's 404 as a failure to connect, with the response in the cause.
        responses = [getattr(raised, "response", None) for raised in (error, error.__cause__)]
        if any(getattr(response, "status_code", None) == 404 for response in responses):
            return None
        raise HubError(f"Cannot get {name} of {spec.model} from the Hugging Face hub: {first_line(error)}") from None


def commit_of(repository: str, name: str, revision: str | None) -> str | None:
    """Ask the hub once, and briefly, which commit a file is of. A download would try again for half a minute."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    return get_hf_file_metadata(hf_hub_url(repository, name, revision=revision), timeout=HUB_SECONDS).commit_hash


def model_json(spec: ModelSpec, name: str) -> Any:
    """Read one of a model's JSON files, or return None if it has no such file."""
    path = model_file(spec, name)
    try:
        return path and json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{name} of {spec.model} is not JSON: {error}.") from None


class HubError(UsageError):
    """The hub did not say whether a model has a file."""
