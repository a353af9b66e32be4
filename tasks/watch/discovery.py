"""Which models are new or changed since the watched study last ran."""

import json
import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fairsay.checking.audit.audit import Audit
from fairsay.core.atomic import write_json
from fairsay.core.errors import FairsayError
from fairsay.core.hashing import digest
from fairsay.models import identity
from fairsay.models.config import find_spec
from fairsay.plan.deployed import AuditOptions
from fairsay.plan.options import RunOptions
from fairsay.plan.study import make_plan
from fairsay.store.workspace import Workspace
from fairsay.tasks.watch.settings import WatchSettings


@dataclass(frozen=True)
class Candidate:
    """A watched model, with the options that run the study and the audit on it."""

    name: str
    signature: str  # Changes with the model's identity, and with the study or the audit.
    options: RunOptions | None
    audit: AuditOptions | None


@dataclass
class Discovery:
    """The models that are due, those that are done, and why any others could not be looked at."""

    due: list[Candidate] = field(default_factory=list)
    done: list[Candidate] = field(default_factory=list)
    problems: list[FairsayError] = field(default_factory=list)


class History:
    """Each watched model's last attempt, kept in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.root / "watch.json"
        self._attempts: dict[str, Any] = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def is_done(self, candidate: Candidate) -> bool:
        """Tell whether this very model has finished this very study."""
        return bool(self._attempts.get(candidate.name, {}).get("finished") == candidate.signature)

    def last_attempt(self, candidate: Candidate) -> float:
        """Return the time of the model's last attempt, or 0 if there was none."""
        return float(self._attempts.get(candidate.name, {}).get("at", 0))

    def record(self, candidate: Candidate, *, finished: bool) -> None:
        """Record an attempt as of now."""
        self._attempts[candidate.name] = {"at": time.time(), "finished": candidate.signature if finished else None}
        write_json(self._path, self._attempts)


def discover(watch: WatchSettings, workspace: Workspace, data: str, config: Path | None) -> Discovery:
    """Find the watched models that are new or changed.

    Those that have waited longest come first, so that a model that keeps failing cannot use up `max_models`.
    """
    found, history = Discovery(), History(workspace)
    places = {"workspace": str(workspace.root), "models_file": str(config)} | ({"data": data} if data else {})
    candidates = {}
    for entry in watch.models:
        try:
            for name in _model_names(entry, config, workspace):
                candidates[name] = _candidate(name, watch, places | {"models": [name], "max_cost": watch.max_cost})
        except FairsayError as error:
            found.problems.append(error.about(entry))
    due = [candidate for candidate in candidates.values() if not history.is_done(candidate)]
    found.done = [candidate for candidate in candidates.values() if history.is_done(candidate)]
    found.due = sorted(due, key=history.last_attempt)
    return found


def _candidate(name: str, watch: WatchSettings, settings: dict[str, Any]) -> Candidate:
    study = watch.study.model_copy(update=settings) if watch.has_study else None
    audit = watch.audit and watch.audit.model_copy(update=settings)
    parts: list[object] = []
    if study:
        plan = make_plan(study)
        parts += [[checker.id for checker in plan.checkers], [*plan.corpora], plan.options.limit]
    if audit:
        parts.append(Audit(audit).signature)
    return Candidate(name, digest(*parts), study, audit)


def _model_names(entry: str, config: Path | None, workspace: Workspace) -> list[str]:
    """Expand a pattern to the endpoint's models that match. A single hub model moves to its newest revision."""
    spec = find_spec(entry, config)
    if spec.backend != "openai" or "*" not in spec.target:
        identity.repin(spec, workspace)
        return [entry]
    from fairsay.models.backends.openai import list_models

    served = list_models(identity.resolve(entry, spec, workspace))
    return [f"{entry.partition(':')[0]}:{name}" for name in served if fnmatchcase(name, spec.target)]
