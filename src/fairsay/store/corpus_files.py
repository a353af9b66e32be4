"""Which file each of a user's corpora was read from, so that two files of one name are two corpora."""

import json
import logging
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from fairsay.core.atomic import write_json
from fairsay.core.hashing import file_sha256
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

FILE = "corpora.json"
LOCK = "corpora"  # Held by whoever changes the file.


@dataclass(frozen=True)
class Origin:
    """A corpus's file as it was last read."""

    path: str
    from_workspace: str  # The same path, relative. It holds when the file and the workspace move together.
    sha256: str

    @classmethod
    def of(cls, workspace: Workspace, path: Path, sha256: str) -> "Origin":
        """Describe a file by its resolved path."""
        same_drive = path.drive == workspace.root.drive
        return cls(str(path), os.path.relpath(path, workspace.root) if same_drive else str(path), sha256)


def origins(workspace: Workspace) -> dict[str, Origin]:
    """Return each corpus's file. A corpus that was stored in format 1 has none until its file is read again."""
    try:
        return {name: Origin(**origin) for name, origin in json.loads((workspace.root / FILE).read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError):
        log.warning("%s is damaged. Files are matched to their corpora by their texts.", workspace.root / FILE)
        return {}


def save(workspace: Workspace, name: str, origin: Origin | None) -> None:
    """Note a corpus's file or, given None, forget it. The caller holds `LOCK`."""
    known = origins(workspace)
    if known.get(name) != origin:
        changed = known | {name: origin}
        write_json(workspace.root / FILE, {corpus: asdict(file) for corpus, file in changed.items() if file})


def find(workspace: Workspace, path: Path) -> str | None:
    """Return the corpus that was read from this path, or else the one whose file has moved here unchanged."""
    known = origins(workspace)
    for name, origin in known.items():
        if origin.path == str(path):
            return name
    namesakes = {name: origin for name, origin in known.items() if Path(origin.path).name == path.name}
    for name, origin in namesakes.items():
        if (workspace.root / origin.from_workspace).resolve() == path:
            return name
    for name, origin in namesakes.items():
        if not Path(origin.path).exists() and path.is_file() and file_sha256(path) == origin.sha256:
            return name
    return None


def new_name(path: Path, taken: Collection[str]) -> str:
    """Name a file by the shortest end of its path that no other corpus has."""
    ends = [Path(*path.parts[-length:]).as_posix() for length in range(2, len(path.parts) + 1)]
    numbered = [f"{path.as_posix()} ({number})" for number in range(2, len(taken) + 3)]
    return next(name for name in [*ends, *numbered] if name not in taken)
