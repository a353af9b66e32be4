"""Text from corpora and models stays text, wherever it is shown."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?%?|-")


def printable(text: str, keep: str = "") -> str:
    """Replace control characters with their escapes, so that none reaches a terminal."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def json_printable(text: str) -> str:
    """Escape the control characters that a JSON encoder lets through."""
    return _CONTROL.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def inert(cell: str) -> str:
    """Put an apostrophe before a CSV cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def without_apostrophe(cell: str) -> str:
    """Undo `inert`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    return re.sub(r"[\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
