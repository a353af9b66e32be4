"""A run's artifacts, kept in the workspace so that a cached rerun neither queries nor draws."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairsay.checkers.checker import Checker
from fairsay.core.atomic import write_json
from fairsay.core.hashing import code_digest, digest
from fairsay.store.selection import Selection
from fairsay.store.workspace import REPORTS, Workspace
from fairsay.tasks.report.artifacts import Artifact


class Saved(NamedTuple):
    """The file of some checkers' artifacts on some items, and what they are made from now."""

    workspace: Workspace
    path: Path
    fingerprint: str

    @classmethod
    def of(
        cls, workspace: Workspace, checkers: Sequence[Checker], selections: Sequence[Selection], *settings: object
    ) -> "Saved":
        """Find the place for a run's artifacts. `settings` is whatever else they depend on."""
        ids = sorted(checker.id for checker in checkers)
        name = digest(ids, [(selection.corpus, selection.limit) for selection in selections], settings)
        # Every checker's record counts, as a new look-alike changes the others' `variant`.
        parts = workspace.parts("checkers") + [part for id_ in ids for part in workspace.parts("verdicts", f"{id_}-")]
        versions = [selection.version for selection in selections]
        fingerprint = digest([part.path.name for part in parts], versions, code_digest())
        return cls(workspace, workspace.root / REPORTS / f"{name}.json", fingerprint)

    def read(self) -> list[Artifact] | None:
        """Return the artifacts, unless they are missing, damaged or stale."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return [Artifact(*fields) for fields in json.loads(self.path.read_bytes())[self.fingerprint]]
        return None

    def write(self, artifacts: Sequence[Artifact]) -> None:
        """Replace the artifacts."""
        write_json(self.path, {self.fingerprint: artifacts})
