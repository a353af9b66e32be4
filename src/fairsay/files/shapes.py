"""The known shapes of logs, chats and labels, as data/shapes.toml has them. Every name is a `plain_name` here."""

import tomllib
from collections.abc import Collection
from typing import Any

from fairsay.data import DATA
from fairsay.files.sheet import plain_name

PATH = DATA / "shapes.toml"


def _with_plain_names(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_plain_names(member) for key, member in value.items()}
    return tuple(map(plain_name, value)) if isinstance(value, list) else plain_name(value)


_AS_WRITTEN = tomllib.loads(PATH.read_text(encoding="utf-8"))
_TABLE = _with_plain_names(_AS_WRITTEN)
YES, NO, CROSSES = (frozenset(_AS_WRITTEN["reasons"][name]) for name in ("applies", "does_not_apply", "crosses"))
ANY_LOG, LIKELY, PASSAGE, CHAT, LABELS, REASONS = (
    _TABLE[name] for name in ("any_log", "likely", "passage", "chat", "labels", "reasons")
)
TEXT_NAMES: tuple[str, ...] = _TABLE["text"]["usual"]
LAST_TEXT_NAMES: tuple[str, ...] = _TABLE["text"]["last"]
OTHER_LOG = "a log of answers"


def find_log(names: Collection[str], text: str = "") -> tuple[str, dict[str, str]]:
    """Return what kind of log has these columns, and the name of each field's column. Both are empty for no log.

    With `text`, only a log whose answers are in that column counts.
    """
    for title, fields in _TABLE["logs"].items():
        if text in ("", fields["text"]) and all(name in names for name in fields.values()):
            return title, fields
    present = {field: [name for name in usual if name in names] for field, usual in ANY_LOG.items()}
    present["text"] = [name for name in present["text"] if text in ("", name)]
    fields = {field: found[0] for field, found in present.items() if found}
    return (OTHER_LOG, fields) if "text" in fields and len(fields) > 1 else ("", {})
