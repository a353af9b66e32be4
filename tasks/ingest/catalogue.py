import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from fairsay import data
from fairsay.tasks.method.vocabulary import Kind

DATA = Path(data.__file__).parent


class Download(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = ""
    name: str = ""
    sha256: str = ""
    hub: str = ""
    config: str | None = None
    split: str = ""

    @property
    def file(self) -> str:
        return f"{self.hub.replace('/', '--')}.parquet" if self.hub else self.name or self.url.rpartition("/")[2]


class Corpus(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    kinds: list[Kind]
    credit: str
    licence: str
    source: str
    checksum: str = ""
    files: list[str] = []
    downloads: list[Download] = []


@cache
def catalogue() -> dict[str, Corpus]:
    tables = tomllib.loads((DATA / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: Corpus.model_validate(table) for name, table in tables.items()}
