"""A row's source: one text, or a list of passages."""

from typing import Any

from fairsay.core.citations import with_numbers
from fairsay.core.cleaning import clean
from fairsay.files.notation import parsed
from fairsay.files.shapes import PASSAGE
from fairsay.files.sheet import plain_name


class CutListError(Exception):
    """numpy printed `...` in place of some passages."""


def joined_passages(cell: Any, answer: str = "") -> str | None:
    """Join a list's passages by blank lines, with numbers if the answer cites them. None for any other cell."""
    value = parsed(cell) if isinstance(cell, str) and cell.lstrip().startswith("[") else cell
    if not isinstance(value, list):
        return _joined(value, "\n\n") if isinstance(value, dict) else None
    passages = [passage for member in value if (passage := _joined([member], "\n\n")) is not None]
    if len(passages) < len(value):
        return None
    ids = [str(member.get("id")) if isinstance(member, dict) else "" for member in value]
    return "\n\n".join(filter(None, with_numbers(passages, ids, answer)))


def _joined(value: Any, between: str) -> str | None:
    if value is ...:
        raise CutListError
    if isinstance(value, dict):
        fields = {plain_name(key): member for key, member in value.items() if member is not None}
        texts = [fields[key] for key in PASSAGE["text"] if key in fields]
        is_passage = (texts or not fields) and fields.keys() <= {*PASSAGE["text"], *PASSAGE["other"]}
        return _joined(texts, "\n") if is_passage else None
    if isinstance(value, list):
        passages = [_joined(member, "\n\n") for member in value if member is not None and member == member]
        return None if None in passages else between.join(filter(None, passages))
    return clean(value) if isinstance(value, str) else None
