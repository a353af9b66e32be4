"""Chats: a list of messages, each with a role and its text. data/shapes.toml has the providers' spellings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple

from more_itertools import split_at

from fairsay.core.cleaning import clean
from fairsay.files.notation import parsed
from fairsay.files.shapes import ANY_LOG, CHAT
from fairsay.files.sheet import as_text, is_blank, plain_name

MOST_BACKGROUND = 8000  # Characters. Without a limit, a chat's cost would grow with the square of its length.
CUT = "…"
UNKNOWN = "unknown"  # The role of a message that may be the assistant's.

_ROLES: dict[str, str] = {name: role for role, names in CHAT["roles"].items() for name in names}
_WORDLESS = {*CHAT["role"], *CHAT["not_said"], *CHAT["bookkeeping"]}
_START = re.compile(r"\s*\[\s*\{")
_plain_key = lru_cache(maxsize=1024)(plain_name)

_AFTER_A_SENTENCE = re.compile(r"[.!?:]\w|\w[A-Z]")  # The last letter of one part, and the first of the next.

Piece = tuple[Literal["said", "result", "unknown"], str]
_APART: Piece = ("said", "")  # Stands for a part with no words, such as a call, which ends the sentence before it.


class Message(NamedTuple):
    """One message of a chat. If its shape is not known, `text` holds what was not understood, as JSON."""

    role: str
    text: str
    results: str = ""  # What tools returned, which some providers put into a user's or the assistant's message.
    problem: str | None = None
    source: Any = None  # The passages that were retrieved for it.

    @property
    def is_answer(self) -> bool:
        """Whether it needs a verdict. One that only calls a tool does not."""
        return bool(self.problem or (self.role == "assistant" and clean(self.text)))

    @property
    def shown(self) -> tuple[str, str]:
        """Its role and its text, for a person to read."""
        if self.is_answer or not self.results:
            return self.role, self.text
        return (self.role, f"{self.results}\n\n{self.text}") if self.text else ("tool", self.results)


def is_chat(cell: Any) -> bool:
    """Tell whether a cell holds messages. One that only starts like them counts, so that it is not judged as a text."""
    if (members := _members(cell)) is not None:
        return any("role" in fields or _role(fields) != UNKNOWN for fields in map(_message_fields, members))
    return isinstance(cell, str) and bool(_START.match(cell))


def read_chat(cell: Any) -> list[Message]:
    """Return a cell's messages, one for each member of its list."""
    if (members := _members(cell)) is not None:
        return [_message(member) for member in members]
    return [] if is_blank(cell) else [Message(UNKNOWN, as_text(cell), problem="The chat is not a list of messages.")]


def read_reply(cell: Any) -> list[Message]:
    """Read a cell that holds what a model wrote as messages, or as the parts of one. Any other cell gives none."""
    members = _members(cell) or []
    every_fields = list(map(_message_fields, members))
    if any(_role(fields) in ("assistant", "call") or _type(fields).endswith(CHAT["calls"]) for fields in every_fields):
        if any(fields.get("role") for fields in every_fields) or not any("text" in fields for fields in every_fields):
            return read_chat(members)
    elif not any(_type(fields) and "text" in fields for fields in every_fields):
        return []
    return [_message({"role": "assistant", "content": members})]


def joined(parts: Iterable[str]) -> str:
    """Join the parts of one turn. A provider may cut a sentence anywhere, so only whole sentences are set apart."""
    pieces: list[str] = []
    for part in filter(None, parts):
        pieces += ["\n\n", part] if pieces and _AFTER_A_SENTENCE.fullmatch(pieces[-1][-1] + part[0]) else [part]
    return "".join(pieces)


def backgrounds(messages: Sequence[Message]) -> Iterator[str]:
    """Yield what came before each message, and at last the whole chat. One whose start is cut off begins with `CUT`."""
    before = ""
    for message in messages:
        before = _extended(before, "tool", message.results)
        yield before
        before = _extended(before, message.role, message.text)
    yield before


def _extended(before: str, role: str, text: str) -> str:
    if not (words := clean(text)):
        return before
    longer = f"{before}\n{role.capitalize()}: {words}".lstrip()
    return CUT + longer[-MOST_BACKGROUND:] if len(longer) > MOST_BACKGROUND else longer


def _members(cell: Any) -> list[Any] | None:
    """Return the list in a cell: the cell itself, the messages inside a whole response, or else its one object."""
    value = parsed(cell)
    if isinstance(value, dict):
        fields = _fields(value)
        return next((fields[key] for key in CHAT["lists"] if isinstance(fields.get(key), list)), [value])
    return value if isinstance(value, list) else None


def _message(value: Any) -> Message:
    fields = _message_fields(_without_ciphertext(value))
    role = _role(fields)
    if role == "call" or (role == UNKNOWN and not fields.get("role") and _type(fields).endswith(CHAT["not_said"])):
        return Message("assistant", "")
    if role in ("tool", "function"):
        return Message(role, _result(fields))
    source = next((fields.pop(key) for key in ANY_LOG["document"] if not is_blank(fields.get(key))), None)
    pieces = list(_pieces(fields)) if fields else [("unknown", as_text(value))]
    runs = split_at(pieces, lambda piece: piece[0] == "result" or piece is _APART)
    text = "\n\n".join(filter(None, (joined(text for _, text in run) for run in runs)))
    results = "\n\n".join(text for kind, text in pieces if kind == "result")
    problem = None
    if role == UNKNOWN and (text or not fields):
        problem = "A message has no known role, and may be the assistant's."
    elif role == "assistant" and any(kind == "unknown" for kind, _ in pieces):
        problem = "The assistant's turn has a shape that is not known."
    return Message("assistant" if role == UNKNOWN and not problem else role, text, results, problem, source)


def _without_ciphertext(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_ciphertext(inner) for key, inner in value.items() if not str(key).startswith("encrypted")}
    return list(map(_without_ciphertext, value)) if isinstance(value, list) else value


def _message_fields(value: Any) -> dict[str, Any]:
    """Return a message's fields, with those inside its wrapper. LangChain also writes a pair of role and text."""
    if isinstance(value, list) and len(value) == 2 and plain_name(value[0]) in _ROLES:
        return {"role": value[0], "content": value[1]}
    fields = _fields(value) if isinstance(value, dict) else {}
    for key in CHAT["wrappers"]:
        if is_blank(fields.get("content")) and isinstance(fields.get(key), dict):
            inner = _fields(fields.pop(key))
            fields |= {name: member for name, member in inner.items() if member is not None or name not in fields}
    if isinstance(content := fields.get("content"), dict) and not fields.get("role") and "role" in content:
        return _fields(content)  # One of Gemini's candidates.
    return fields


def _fields(value: dict[Any, Any]) -> dict[str, Any]:
    return {_plain_key(key): member for key, member in value.items()}


def _role(fields: dict[str, Any]) -> str:
    """The first key that is filled decides, so that a `type` never overrules a `role` that is not known."""
    unnamed = "user" if fields.get("parts") else ""  # Gemini's rule. It always names the role of what its model wrote.
    name = next((fields[key] for key in CHAT["role"] if fields.get(key)), unnamed)
    return _ROLES.get(plain_name(name.get("role") if isinstance(name, dict) else name), UNKNOWN)


def _type(fields: dict[str, Any]) -> str:
    return plain_name(fields.get("type"))


def _pieces(value: Any) -> Iterator[Piece]:
    """Yield what a message, or any part of it, holds."""
    if isinstance(value, list):
        for member in value:
            yield from _pieces(member)
    elif isinstance(value, dict):
        yield from _pieces_of_object(value)
    elif text := as_text(value):
        yield "unknown" if value is ... else "said", text


def _pieces_of_object(value: dict[Any, Any]) -> Iterator[Piece]:
    fields = _fields(value)
    # Parquet gives every part the keys of all the others, with nothing in them.
    filled = [key for key, member in fields.items() if not is_blank(member)]
    marks = [_type(fields), *filled]
    if marks[0].endswith(CHAT["results"]):
        yield "result", _result(value)
        return
    if results := [fields[key] for key in filled if key.endswith(CHAT["results"])]:
        yield from (("result", _result(result)) for result in results)
    if fields.get(CHAT["reasoning_mark"]) is True or marks[0] in CHAT["reasoning"]:
        yield _APART
    elif holders := [key for key in CHAT["text"] if key in filled]:
        first, *others = dict.fromkeys(tuple(_pieces(fields[key])) for key in holders)  # Some logs hold a text twice.
        yield from chain(first, *([_APART, *pieces] for pieces in others))
    elif isinstance(space := fields.get("text"), str) and space:  # The space between two cited parts.
        yield "said", space
    elif results or marks[0].endswith(CHAT["not_said"] + CHAT["calls"]) or _is_silent(fields, filled):
        yield _APART
    else:
        yield from (_APART, ("unknown", as_text(value)), _APART)


def _is_silent(fields: dict[str, Any], filled: Sequence[str]) -> bool:
    """Tell whether an object in which no text was found has none, or has it under a key that is not known."""
    others = [fields[key] for key in filled if key not in _WORDLESS and not key.endswith(CHAT["calls"])]
    if any(key.endswith(CHAT["calls"]) for key in filled):
        return not any(isinstance(other, str) and " " in other for other in others)
    is_known = any(key in CHAT["text"] + CHAT["not_said"] for key in fields)
    return is_known and all(isinstance(other, int | float) for other in others)


def _result(value: Any) -> str:
    """Return what a tool returned: its text, or its data as JSON."""
    fields = _fields(value) if isinstance(value, dict) else {}
    if not (keys := [key for key in CHAT["text"] + CHAT["returned"] if key in fields]):
        return as_text(value)
    returned = next((fields[key] for key in keys if not is_blank(fields[key])), None)
    members = returned if isinstance(returned, list) else [returned]
    if any(isinstance(member, dict) and not (member.get("type") or member.get("text")) for member in members):
        return as_text(returned)
    return "\n\n".join(text for _, text in _pieces(returned) if text)
