"""A file's rows and columns, whatever its format."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

TEXT_NAMES = tuple(
    "text claim comment commenttext sentence statement content message post tweet body continuation answer "
    "response output".split()
)
# As often a title, a count or a column of notes, so they name the text only where nothing else does.
LAST_TEXT_NAMES = ("comments", "messages")


@dataclass
class Sheet:
    """A table in memory. Every row has one cell for each column."""

    columns: list[str]
    rows: list[list[Any]]
    lines: Sequence[int] = ()  # Where each row starts in the file.
    types: Any = None  # The Arrow schema, where the source has one.
    source: str = ""  # The file's path, where it came from one.

    def line(self, index: int) -> str:
        """Say where a row is, for a message."""
        return f"line {self.lines[index]}" if self.lines else f"row {index + 1}"


def of_texts(texts: Sequence[str], **shared: str | None) -> Sheet:
    """Build a sheet of texts that share a context, a document or a question."""
    given = {name: value for name, value in shared.items() if value is not None}
    return Sheet(["text", *given], [[text, *given.values()] for text in texts])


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
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", as_text(name)).casefold())
