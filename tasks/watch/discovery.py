"""Which models are new or changed since the watched study last ran."""

import json
import logging
import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, ValidationError, field_validator

from fairsay.tasks.files.atomic import write_json
from fairsay.tasks.method.errors import FairsayError, UsageError, describe
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.models import identity
from fairsay.tasks.models.config import find_spec, read_config
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.study import make_plan
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)


class Watch(BaseModel):
    """The `[watch]` table of models.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cron: str = "0 6 * * *"
    timezone: str = "UTC"
    models: list[str] = []
    max_models: PositiveInt = 3
    max_cost: NonNegativeFloat = 0
    study: RunOptions = RunOptions()

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        from prefect.schedules import Cron

        Cron(cron)
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except KeyError:
            raise ValueError(f"{name!r} is no time zone such as Europe/Paris") from None

    @staticmethod
    def is_configured(path: Path | None) -> bool:
        return "watch" in read_config(path)

    @classmethod
    def read(cls, path: Path | None) -> "Watch":
        if not cls.is_configured(path):
            raise UsageError(f"There is no [watch] table in {path or 'models.toml'}, so there is nothing to watch.")
        config = read_config(path)
        try:
            watch = cls.model_validate(config["watch"])
        except ValidationError as error:
            raise UsageError(f"[watch] in {path}: {describe(error)}.") from None
        judges = {watch.study.nli_model, *watch.study.classifiers}
        return watch.model_copy(
            update={"models": watch.models or [m for m in config.get("models", {}) if m not in judges]}
        )


@dataclass(frozen=True)
class Candidate:
    name: str
    signature: str  # Changes with the model's identity, and with the study.
    options: RunOptions


@dataclass
class Discovery:
    due: list[Candidate] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class History:
    """Each watched model's last attempt."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.root / "watch.json"
        self._attempts: dict[str, Any] = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def is_done(self, candidate: Candidate) -> bool:
        return bool(self._attempts.get(candidate.name, {}).get("finished") == candidate.signature)

    def last_attempt(self, candidate: Candidate) -> float:
        return float(self._attempts.get(candidate.name, {}).get("at", 0))

    def note(self, candidate: Candidate, *, finished: bool) -> None:
        self._attempts[candidate.name] = {"at": time.time(), "finished": candidate.signature if finished else None}
        write_json(self._path, self._attempts)


def discover(watch: Watch, workspace: Workspace, data: str, config: Path | None) -> Discovery:
    """The longest untried come first, so that a model that keeps failing cannot fill the cap."""
    found, history = Discovery(), History(workspace)
    places = {"workspace": str(workspace.root), "models_file": str(config), "data": data or watch.study.data}
    candidates = {}
    for entry in watch.models:
        try:
            for name in _names(entry, config, workspace):
                options = watch.study.model_copy(update=places | {"models": [name], "max_cost": watch.max_cost})
                plan = make_plan(options)
                signature = digest([checker.id for checker in plan.checkers], plan.corpora, options.limit)
                candidates[name] = Candidate(name, signature, options)
        except FairsayError as error:
            found.problems.append(f"{entry}: {error}")
    found.due = sorted((own for own in candidates.values() if not history.is_done(own)), key=history.last_attempt)
    return found


def _names(entry: str, config: Path | None, workspace: Workspace) -> list[str]:
    spec = find_spec(entry, config)
    if spec.backend != "openai" or "*" not in spec.target:
        identity.repin(spec, workspace)
        return [entry]
    from fairsay.tasks.generate.backends.openai import list_models

    served = list_models(identity.resolve(entry, spec, workspace))
    return [f"{entry.partition(':')[0]}:{name}" for name in served if fnmatchcase(name, spec.target)]
