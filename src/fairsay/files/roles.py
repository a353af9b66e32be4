"""Which of a sheet's columns is the text, the question, the source and the context."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from fairsay.core.errors import UsageError
from fairsay.files import transcripts
from fairsay.files.layout import Layout
from fairsay.files.lookup import Column, column_error, find_column
from fairsay.files.shapes import ANY_LOG, CHAT, LAST_TEXT_NAMES, LIKELY, OTHER_LOG, TEXT_NAMES, find_log
from fairsay.files.sheet import Sheet, as_text, is_blank, plain_name

log = logging.getLogger(__name__)

_SAMPLED = 20  # How many filled cells show what a column holds.
_NOUNS = {
    "text": "text",
    "chat": "chat",
    "question": "question",
    "document": "source",
    "context": "context",
    "history": "earlier turns",
    "background": "background",
}


class Roles(NamedTuple):
    """The column for each key of `_NOUNS` that a sheet has. There is always a `text` or a `chat`."""

    columns: dict[str, Column]
    shape: str  # The known shape that the sheet has, if any.
    needs_source: bool  # Whether a blank source is one that is missing. Otherwise its row is a claim.
    reads_sources: bool = True  # Whether the passages that come with a chat's turn are its source.

    def __str__(self) -> str:
        parts = [f"Read as {self.shape}."] if self.shape else []
        for role, noun in _NOUNS.items():
            if role in self.columns or role in ("question", "document"):
                parts.append(
                    f"{noun.capitalize()}: {repr(self.columns[role].name) if role in self.columns else 'none'}."
                )
        if "chat" in self.columns:
            parts.append("The assistant's words are judged, but not its tool calls, reasoning or attachments.")
        return " ".join(parts)


def find_roles(sheet: Sheet, layout: Layout) -> Roles:
    """Take the columns that the options name, then those with a role's own name, then those of a known shape."""
    named = {plain_name(name): Column(name, place) for place, name in enumerate(sheet.columns)}
    text = _text_column(sheet, layout, named)
    found = {"chat" if _holds_chats(sheet, text) else "text": text}
    for role in ("context", "document", "question"):
        given = getattr(layout, f"{role}_column")
        if given != "none" and (given or role in named):
            column = find_column(sheet, given, [role], f"--{role}-column")
            if column == text and given:
                raise UsageError(f"--{role}-column names the column of the text. Name another for one of them.")
            if column and column != text:
                found[role] = column
    if sheet.is_of_texts:
        return Roles(found, "", needs_source=True)
    needs_source = bool(layout.document_column)
    shape, fields = find_log(named, plain_name(text.name)) if plain_name(text.name) else ("", {})
    for role, name in fields.items():
        given = getattr(layout, f"{role}_column", "")
        if not (given or role in found or named[name] in found.values()):
            found["history" if role == "question" and _holds_chats(sheet, named[name]) else role] = named[name]
            needs_source = needs_source or role == "document"
    if plain_name(text.name) in ANY_LOG["text"] and not (layout.question_column or "question" in found):
        for chat in islice((chat for chat in _chat_columns(sheet, named) if chat not in found.values()), 1):
            found.setdefault("history", chat)
    if "reviewed" in named and "background" in named and not sheet.is_checked:
        found["background"] = named["background"]
    is_asked = found.keys() & {"question", "history", "chat"} and not ("reviewed" in named and not sheet.is_checked)
    if is_asked and "context" in found and "document" not in found and not layout.context_column:
        # An answer follows its question, so what stands beside them as a context is what was retrieved.
        context = found.pop("context")
        if layout.document_column != "none" and any(True for _ in _sample(sheet, context)):
            found["document"], needs_source = context, True
    return Roles(found, shape, needs_source, layout.document_column != "none")


def warn_of_likely_columns(sheet: Sheet, layout: Layout, roles: Roles) -> None:
    """Name each column that may be a text, a question or a source and is not taken as one, with the flag to take it."""
    columns = roles.columns
    for column in _columns_and_fields(sheet):
        name = column.field
        if any(
            taken.place == column.place and taken.path[: len(column.path)] == column.path for taken in columns.values()
        ):
            continue
        role = next((role for role in LIKELY if name in ANY_LOG[role] + LIKELY[role]), "text")
        if getattr(layout, f"{role}_column"):
            continue
        if role == "text":
            is_likely = name in (*TEXT_NAMES, *ANY_LOG["text"], *CHAT["columns"]) and _holds_prose(sheet, column)
        elif name in ANY_LOG[role]:
            is_likely = any(True for _ in _sample(sheet, column))
        else:
            is_likely = role not in columns and _holds_prose(sheet, column)
        if is_likely:
            advice = f"If it is the {_NOUNS[role]}, give --{role}-column {column.name}."
            log.warning("The column %r of %s is left out. %s", column.name, sheet.name, advice)


def _text_column(sheet: Sheet, layout: Layout, named: dict[str, Column]) -> Column:
    """A column named `text` stands. After it, a chat or a log wins over a column that merely has a likely name."""
    given = layout.text_column or ("1" if len(sheet.columns) == 1 else "")
    usual = [TEXT_NAMES, LAST_TEXT_NAMES, ANY_LOG["text"]]
    chats = []
    if not given and "text" not in named:
        chats = list(_chat_columns(sheet, named))
        has_answers = any(name in named for name in ANY_LOG["text"])
        for chat in chats:
            # Beside a column of answers, a chat that does not end in an answer is only what the model was sent.
            sample = [[turn.is_answer for turn in transcripts.read_chat(cell)] for cell in _sample(sheet, chat)]
            if all(turns[-1] for turns in sample if turns) if has_answers else any(map(any, sample)):
                return chat
        shape, fields = find_log(named)
        answers = [name for name in ANY_LOG["text"] if name in named and name in TEXT_NAMES]
        if shape == OTHER_LOG and fields["text"] in answers and len(answers) > 1:  # Either may be a reference answer.
            both = " and ".join(repr(named[name].name) for name in answers[:2])
            raise column_error(sheet, f"The columns {both} both match.", "--text-column")
        usual = [[fields["text"]]] if shape else usual
    for names in usual:
        if column := find_column(sheet, given, names, "--text-column"):
            return column
    if not chats:
        raise column_error(sheet, "There is no column 'text', 'claim', 'comment' or the like.", "--text-column")
    return chats[0]


def _chat_columns(sheet: Sheet, named: dict[str, Column]) -> Iterator[Column]:
    return (named[name] for name in CHAT["columns"] if name in named and _holds_chats(sheet, named[name]))


def _holds_chats(sheet: Sheet, column: Column) -> bool:
    """In a column that has no name of a chat, JSON in a text stays text."""
    if column.field in CHAT["columns"]:
        return any(map(transcripts.is_chat, _sample(sheet, column)))
    is_plain = column.field in ANY_LOG["text"] and any(isinstance(cell, str) for cell in _sample(sheet, column))
    return not is_plain and any(isinstance(cell, list) and transcripts.is_chat(cell) for cell in _sample(sheet, column))


def _holds_prose(sheet: Sheet, column: Column) -> bool:
    return any(len(as_text(cell).split(maxsplit=2)) > 2 for cell in _sample(sheet, column))


def _sample(sheet: Sheet, column: Column) -> Iterator[Any]:
    return islice((cell for cell in map(column.cell, sheet.rows) if not is_blank(cell) and cell != "[]"), _SAMPLED)


def _columns_and_fields(sheet: Sheet) -> Iterator[Column]:
    """Yield the columns, and the fields of those whose first cell is an object."""
    for place, (name, cell) in enumerate(zip(sheet.columns, sheet.rows[0] if sheet.rows else [], strict=False)):
        yield Column(name, place)
        if isinstance(cell, dict):
            yield from (Column(f"{name}.{key}", place, (key,)) for key in cell)
