"""What a user can say about a file. Empty means: find out, or ask."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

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
