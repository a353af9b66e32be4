"""The papers' studies, from data/studies.toml."""

import tomllib

from pydantic import BaseModel, ConfigDict

from fairsay.tasks.ingest.catalogue import DATA


class Study(BaseModel):
    """A paper's corpora and settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    corpora: list[str]
    traces: int = 1
    entail: bool = False


_TABLES = tomllib.loads((DATA / "studies.toml").read_text(encoding="utf-8"))
STUDIES = {name: Study.model_validate(table) for name, table in _TABLES.items()}
