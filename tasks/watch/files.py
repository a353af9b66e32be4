"""Which of the watched files are new, have changed, or were last checked by another checker."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairsay.checking.files import find_files
from fairsay.core.atomic import write_json
from fairsay.core.errors import FairsayError
from fairsay.core.hashing import digest, file_sha256
from fairsay.plan.choose import choose_checkers
from fairsay.plan.deployed import CheckOptions
from fairsay.store.workspace import Workspace


class DueFile(NamedTuple):
    """A file to check, with the hash that it had before it was read. One that grows meanwhile is due again."""

    path: Path
    out: Path
    sha256: str  # Followed by a hash of how it is checked.


class CheckedFiles:
    """The hash of each file that the watch has checked, kept in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.root / "watch-files.json"
        self._hashes: dict[str, str] = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def due(self, options: CheckOptions) -> list[DueFile]:
        """List the files that match, less those that have been checked as they are now, and in this way."""
        found, how = [], _how(options)
        for path, out in find_files(options).items():
            sha256 = ""
            with suppress(OSError):  # Its check says why it cannot be read.
                sha256 = f"{file_sha256(path)} {how}"
            if self._hashes.get(str(path)) != sha256:
                found.append(DueFile(path, out, sha256))
        return found

    def record(self, file: DueFile) -> None:
        """Record that a file is checked."""
        self._hashes[str(file.path)] = file.sha256
        write_json(self._path, self._hashes)


def _how(options: CheckOptions) -> str:
    """Hash the options that decide a verdict, and the checkers that they stand for: a file may be fitted anew."""
    ids = []
    with suppress(FairsayError):  # Each file's check says what is wrong.
        ids = [checker.id for checker in choose_checkers(options, None, Workspace.open(options.workspace)).values()]
    idle = {"file", "max_cost", "concurrency", "runner", "workspace", "data", "models_file"}
    return digest(options.model_dump(exclude_defaults=True, exclude=idle), ids)
