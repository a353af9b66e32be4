"""The `[watch]` table of models.toml."""

from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
)

from fairsay.core.errors import UsageError, describe
from fairsay.models.config import read_config
from fairsay.plan.deployed import AuditOptions, CheckOptions
from fairsay.plan.options import RunOptions


class WatchSettings(BaseModel):
    """When to look, the models to look at with the study and the audit to run on them, and the files to check."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cron: str = "0 6 * * *"
    timezone: str = "UTC"
    models: list[str] = []
    max_models: PositiveInt = 3
    max_cost: NonNegativeFloat = 0
    drift_items: NonNegativeInt = 0  # How many items an endpoint is asked again at each tick.
    drift_share: float = Field(default=0.2, gt=0, le=1)  # The share of them that must change for a report.
    study: RunOptions = RunOptions()
    audit: AuditOptions | None = None
    check: CheckOptions | None = None

    @property
    def has_study(self) -> bool:
        """Whether models get a study. Beside an audit they do only if one is stated, or drift needs its replies."""
        return not self.audit or "study" in self.model_fields_set or self.drift_items > 0

    @field_validator("audit")
    @classmethod
    def _is_for_any_model(cls, audit: AuditOptions) -> AuditOptions:
        if idle := audit.given("models", "out", "labels", "max_cost"):
            raise ValueError(f"{', '.join(idle)} cannot be set here, as each watched model gets an audit of its own")
        return audit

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
        """Tell whether the models file has a `[watch]` table."""
        return "watch" in read_config(path)

    @classmethod
    def read(cls, path: Path | None) -> "WatchSettings":
        """Read the settings. By default every model of the file is watched, but for the study's classifiers.

        With files to check, and neither a study nor an audit, none is.
        """
        if not cls.is_configured(path):
            raise UsageError(f"There is no [watch] table in {path or 'models.toml'}, so there is nothing to watch.")
        config = read_config(path)
        try:
            watch = cls.model_validate(config["watch"])
        except ValidationError as error:
            raise UsageError(f"[watch] in {path}: {describe(error)}.") from None
        if watch.models or (watch.check and not watch.model_fields_set & {"study", "audit"}):
            return watch
        judges = {watch.study.nli_model, *watch.study.classifiers}
        return watch.model_copy(update={"models": [name for name in config.get("models", {}) if name not in judges]})
