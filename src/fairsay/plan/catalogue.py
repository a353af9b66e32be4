"""The built-in corpora, from data/catalogue.toml."""

import tomllib
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict

from fairsay.core.vocabulary import Kind
from fairsay.data import DATA


class Download(BaseModel):
    """One place to get a corpus from: an address, or a hub data set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = ""
    name: str = ""
    sha256: str = ""
    hub: str = ""
    config: str | None = None
    split: str = ""

    @property
    def file(self) -> str:
        """The name that it is kept under."""
        return self.name or (f"{self.hub.replace('/', '--')}.parquet" if self.hub else self.url.rpartition("/")[2])


class TrainingData(BaseModel):
    """Where a corpus's training split is. With no files, it is in those of the test set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    files: list[str] = []
    downloads: list[Download] = []
    among_test_items: bool = False  # Then a checker that is fitted on them is scored on the other test items.


class Corpus(BaseModel):
    """A corpus's credits, and where its test set is."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str
    kinds: list[Kind]
    credit: str
    licence: str
    source: str
    reason: str = ""  # The one reason that its labels are about. Empty: its reader says which, if any.
    rules_out: list[str] = []  # Further reasons that its acceptable texts are free of.
    has_span_labels: bool = False
    checksum: str = ""
    table: dict[str, Any] = {}  # How a plain table is read, in the keys of `[corpora.NAME]`. Empty: a module reads it.
    files: list[str] = []
    downloads: list[Download] = []
    train: TrainingData | None = None

    def training_data(self) -> "Corpus":
        """Return this entry with the training split's files in place of the test set's."""
        places = {"files": self.train.files, "downloads": self.train.downloads} if self.train else {}
        return self.model_copy(update=places) if places.get("files") else self


@cache
def catalogue() -> dict[str, Corpus]:
    """Read the catalogue."""
    tables = tomllib.loads((DATA / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: Corpus.model_validate(table) for name, table in tables.items()}
