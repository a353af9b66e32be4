"""Stable hashes of values, files and code."""

import hashlib
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

_DERIVING = ("checkers", "core", "data", "files", "prompts", "store", "tasks")


def digest(*values: object, length: int = 16) -> str:
    """Hash values that JSON can hold, whatever the order of their keys."""
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def split_by_hash(key: str, test_share: float) -> Literal["train", "test"]:
    """Put a key in the training split or the test split, in a way that no other key can change."""
    return "test" if int(digest("split", key, length=8), 16) / 16**8 < test_share else "train"


def file_sha256(path: Path) -> str:
    """Hash a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """Hash the code, tables and prompts by which data is derived, so that a change rebuilds it. That takes no call."""
    paths = (path for name in _DERIVING for path in sorted(Path(str(files(f"fairsay.{name}"))).rglob("*")))
    return digest([file_sha256(path) for path in paths if path.suffix in (".py", ".sql", ".toml", ".txt", ".html")])
