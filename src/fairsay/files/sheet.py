"""A file's rows and columns, whatever its format."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from typing import Any

from fairsay.core.cleaning import normalized
from fairsay.core.errors import UsageError
from fairsay.files.limits import MOST_LEVELS

PREFIX = "fairsay_"  # Of a result's column whose name the input has taken.


@dataclass
class Sheet:
    """A table in memory. Every row has one cell for each column."""

    columns: list[str]
    rows: list[list[Any]]
    lines: Sequence[int] = ()  # Where each row starts in the file.
    types: Any = None  # The Arrow schema, where the source has one.
    source: str = ""  # The file's path, where it came from one.
    is_of_texts: bool = False  # Whether a caller gave the texts as arguments, so that no column has to be guessed.

    @property
    def name(self) -> str:
        """What a message calls it."""
        return self.source or "the table"

    @property
    def is_checked(self) -> bool:
        """Whether `check` wrote it."""
        return {"verdict", "outcome", "explanation"} <= {name.replace(PREFIX, "") for name in self.columns}

    def result_column(self, name: str) -> int | None:
        """Find one of the columns that `check` added last, which may have a prefix, in a sheet that it wrote."""
        places = {column.replace(PREFIX, ""): place for place, column in enumerate(self.columns)}
        return places[name] if self.is_checked and places.get(name, -1) >= places["verdict"] else None

    def line(self, index: int) -> str:
        """Say where a row is, for a message."""
        return f"line {self.lines[index]}" if self.lines else f"row {index + 1}"


def of_texts(texts: Sequence[Any], **shared: Any) -> Sheet:
    """Build a sheet of texts that share a context, a question or a document, which may be a list of passages."""
    given = {name: as_cell(value) for name, value in shared.items() if value is not None}
    if given.get("context") and "document" in given:
        raise UsageError(
            "A text is checked against its document or as what follows its context. Leave one of them out."
        )
    return Sheet(["text", *given], [[as_cell(text), *given.values()] for text in texts], is_of_texts=True)


def as_cell(value: Any, level: int = 0) -> Any:
    """Return a Python value as JSON would hold it: arrays as lists, and objects such as LangChain's as dicts."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if level > MOST_LEVELS:
        raise UsageError(f"A value has lists or objects nested more than {MOST_LEVELS} deep. Give only its text.")
    if isinstance(value, Mapping):
        return {key: as_cell(member, level + 1) for key, member in value.items()}
    if isinstance(value, list | tuple | Iterator | ValuesView):
        return [as_cell(member, level + 1) for member in value]
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values.
        return None
    if hasattr(value, "page_content"):
        return {"page_content": value.page_content}
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    return as_cell(convert(), level + 1) if convert else value


def is_blank(cell: Any) -> bool:
    """Tell whether a cell is missing, white space, or an empty list or object."""
    return not cell if isinstance(cell, dict | list) else not as_text(cell).strip()


def as_text(cell: Any) -> str:
    """Return a cell of any type as text. A missing value is empty."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, float):
        return "" if cell != cell else repr(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else str(cell)


def plain_name(name: Any) -> str:
    """Return a name without its case, spacing and punctuation, which people do not mean."""
    return re.sub(r"[\W_]", "", normalized("NFKC", as_text(name)).casefold())
