"""The list of sources with which an answer ends. Its title, numbers, files and addresses claim nothing."""

import re

from fairsay.checkers.spans.segments import OF_A_FILE

NUMBER = re.compile(rf"\[\^?\d{{1,3}}\]|{OF_A_FILE}")
_TITLE = r"[*_]{0,3}(?i:sources?|references?|citations?|footnotes?|bibliography)[*_]{0,3}(?::|$)"
_FILE = r"[\w./-]{1,120}\.(?i:pdf|docx?|txt|md|html?|csv|xlsx?|pptx?|json)\b"
_PAGE = r"(?i:pp?\.|pages?) ?\d{1,5}(?:[-–]\d{1,5})?"
_ENTRIES = rf"(?>(?:{NUMBER.pattern}|https?://\S{{1,300}}|{_FILE}|{_PAGE}|[-\s*_:;,.()\[\]<>])*)"
_OPENING, _FURTHER = re.compile(rf"(?:{_TITLE}|{NUMBER.pattern}){_ENTRIES}"), re.compile(_ENTRIES)


def is_reference(words: str, *, follows_one: bool) -> bool:
    """Tell whether these words only name sources. An address with no title or number before it is a text's own."""
    return bool(_OPENING.fullmatch(words) or (follows_one and _FURTHER.fullmatch(words)))
