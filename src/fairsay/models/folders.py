"""A model's folder is known by a hash of its files, at any depth."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest, file_sha256
from fairsay.models.hub import CONFIG
from fairsay.store.migrations import MARKER

_OF_TRANSFORMERS = (".safetensors", ".bin", ".gguf", ".json", ".jinja", ".model", ".py", "merges.txt", "vocab.txt")
_MODEL_FILES = (*_OF_TRANSFORMERS, ".onnx", ".onnx_data", ".onnx.data", ".tiktoken", ".spm")


def pin(folder: Path, known: dict[str, Any]) -> dict[str, Any]:
    """Hash the files whose size or time differs from what is `known`. The revision stays until a file changes."""
    if not (folder / CONFIG).is_file():
        raise UsageError(f"{folder} is not a model folder: it has no config.json.")
    files = {}
    for path in sorted(_model_files(folder)):
        name, stamp = path.relative_to(folder).as_posix(), [path.stat().st_size, path.stat().st_mtime_ns]
        earlier = known.get("files", {}).get(name, [])
        files[name] = earlier if earlier[:2] == stamp else [*stamp, file_sha256(path)]
    found = hashes({"files": files})
    is_unchanged = hashes(known) == (found if known.get("at_any_depth") else at_the_top(found))
    return {"files": files, "at_any_depth": True, "revision": known["revision"] if is_unchanged else digest(found)}


def hashes(pinned: dict[str, Any]) -> dict[str, str]:
    """Return the hash of each file in a pin."""
    return {name: entry[2] for name, entry in pinned.get("files", {}).items()}


def at_the_top(found: dict[str, str]) -> dict[str, str]:
    """Keep the files that transformers loads. Pins and checkers of earlier releases know a folder by these alone."""
    return {name: sha256 for name, sha256 in found.items() if "/" not in name and name.endswith(_OF_TRANSFORMERS)}


def _model_files(folder: Path) -> Iterator[Path]:
    for root, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not (name.startswith(".") or Path(root, name, MARKER).exists())]
        yield from (Path(root, name) for name in names if name.endswith(_MODEL_FILES))
