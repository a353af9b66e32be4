"""What a user can say about a file. Empty means: find out, or ask."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

HUB = "hub:"


class Layout(BaseModel):
    """How to read your own file."""

    model_config = ConfigDict(extra="forbid", frozen=True, title="Your own file")

    text_column: str = Field(default="", description="A name, a number from 1, or a path such as data.text.")
    label_column: str = ""
    unacceptable: list[str] = Field(default=[], description="The labels that mean unacceptable.")
    context_column: str = ""
    document_column: str = ""
    question_column: str = ""
    header_row: int = Field(default=-1, ge=-1, description="The line of the header. 0: there is none. -1: find it.")
    separator: str = ""
    quotes: Literal["auto", "standard", "none"] = "auto"
    encoding: str = ""
    sheet: str = ""


class NamedCorpus(Layout):
    """A `[corpora.NAME]` table of models.toml. `where` and `unacceptable_when` are SQL conditions on a row."""

    file: str
    labels_file: str = ""
    join_on: str | tuple[str, str] = ""  # The column of both files, or that of each.
    where: str = ""
    unacceptable_when: str = ""
    slices: list[str] = []
    licence: str = ""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if bool(self.labels_file) != bool(self.join_on):
            raise ValueError("labels_file and join_on go together")
        if self.unacceptable_when and (self.unacceptable or self.label_column):
            raise ValueError("unacceptable_when takes the place of label_column and unacceptable")
        return self

    def relative_to(self, folder: Path) -> Self:
        """Return it with its paths starting from a folder."""
        paths = {name: getattr(self, name) for name in ("file", "labels_file")}
        local = {name: path for name, path in paths.items() if path and not path.startswith(HUB)}
        return self.model_copy(update={name: str(folder / Path(path).expanduser()) for name, path in local.items()})
