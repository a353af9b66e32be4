"""What a user can say about a file. Empty means: find out, or ask."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

HUB = "hub:"


class Layout(BaseModel):
    """How to read your own file."""

    model_config = ConfigDict(extra="forbid", frozen=True, title="Your own file")
    HEADER_NAMES: ClassVar[tuple[str, ...]] = ()  # Those that mark a header, beside the usual names of a text.

    text_column: str = Field(
        default="", description="The column of texts or chats: a name, a number from 1, or a path such as data.text."
    )
    label_column: str = Field(default="", description="The column of the right labels. Empty: label, gold or the like.")
    unacceptable: list[str] = Field(default=[], description="The labels that mean unacceptable.")
    reason_columns: list[str] = Field(
        default=[], description="A column of 1 and 0 that is named for a reason, or one that lists each row's reasons."
    )
    spans_column: str = Field(default="", description="The column that lists the start and end of each faulty span.")
    context_column: str = Field(
        default="", description="The column of the sentence that each text continues. none turns it off."
    )
    document_column: str = Field(
        default="",
        description="The column of the source or passages that each text is checked against. none turns it off.",
    )
    question_column: str = Field(
        default="", description="The column of the question that each text answers. none turns it off."
    )
    header_row: int = Field(default=-1, ge=-1, description="The line of the header. 0: there is none. -1: find it.")
    separator: str = Field(
        default="", description="What stands between cells: a character, tab or none. Empty: find it."
    )
    quotes: Literal["auto", "standard", "none"] = Field(
        default="auto", description="standard lets quotes enclose a cell of many lines, and none reads them as text."
    )
    encoding: str = Field(default="", description="The file's encoding, such as utf-8 or cp1252. Empty: detect it.")
    sheet: str = Field(
        default="",
        description="The sheet of a workbook, or the list in a JSON file. Empty: the only one with a text column.",
    )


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
