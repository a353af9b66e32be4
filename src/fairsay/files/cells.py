"""Refusing the cells that a model must not be given: those that hold no words, and those past a limit."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from fairsay.core.errors import UsageError
from fairsay.files.limits import MOST_CHARACTERS, MOST_LEVELS, is_too_deep
from fairsay.files.roles import Roles
from fairsay.files.sheet import Sheet, as_text

_TYPED = int | float | Decimal | date | time | timedelta  # What a spreadsheet may make of a person's words.


def check_cells(sheet: Sheet, roles: Roles) -> None:
    """Refuse, before any item is made, a cell that is no text or is too long for any model."""
    for role, column in roles.columns.items():
        for index, cell in enumerate(map(column.cell, sheet.rows)):
            if problem := _problem(cell, role, is_argument=sheet.is_of_texts):
                raise UsageError(f"The {role} on {sheet.line(index)} {problem}")


def _problem(cell: Any, role: str, *, is_argument: bool) -> str | None:
    if not isinstance(cell, str):
        if is_too_deep(cell):
            return f"has lists or objects nested more than {MOST_LEVELS} deep. Give only its text."
        is_number = is_argument and isinstance(cell, _TYPED) and cell == cell  # NaN stands for a missing text.
        for value in [cell] if is_number else _printed_forms(cell, is_argument):
            return f"is or holds a value of type {type(value).__name__}, which is not text. Give its words as a str."
    if (isinstance(cell, str) or role == "document") and len(as_text(cell)) > MOST_CHARACTERS:
        return f"has over {MOST_CHARACTERS:,} characters. Shorten it."
    return None


def _printed_forms(value: Any, is_argument: bool) -> Iterator[Any]:
    """Yield the values of which a model would see only how Python prints them. Parquet may hold a text as bytes."""
    if isinstance(value, list):
        for member in value:
            yield from _printed_forms(member, is_argument)
    elif isinstance(value, bytes) and not is_argument:
        with suppress(UnicodeDecodeError):
            value.decode()
            return
        yield value
    elif not (value is None or isinstance(value, str | dict | _TYPED)):
        yield value
