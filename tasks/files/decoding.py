"""Bytes into text. A wrong guess would change words silently, so only a clear case is guessed."""

import codecs
import logging
import re

from fairsay.tasks.method.errors import UsageError

log = logging.getLogger(__name__)

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
# What other code pages look like when read as Windows-1252: runs of accents, capitals and signs inside words.
_NOT_WESTERN = re.compile(
    r"[\xc0-\xff]{3}|[a-z][\xc0-\xdeŠŽŒŸ]|[^\W\d][\xa1-\xac\xaf-\xb3\xb5\xb6\xb8-\xbf‚„†‡ˆ‰‹›˜ƒ•×÷][^\W\d]"
    r"|[a-z]‚|[ŽžšŠÒÓÕÐðÞþ†‡ˆ˜ƒ¤¦¨¯¸]"
)


def decode(raw: bytes, encoding: str = "") -> str:
    chosen = encoding or _unicode_form(raw)
    try:
        text = raw.decode(chosen)
    except LookupError:
        raise UsageError(f"{encoding!r} is no encoding. Try utf-8, cp1252, cp1251, mac-roman or shift-jis.") from None
    except UnicodeDecodeError as error:
        if chosen != "utf-8" or encoding or (western := _western(raw)) is None:
            line = raw.count(b"\n", 0, error.start) + 1
            raise UsageError(
                f"line {line} is not {chosen}. Name the encoding with --encoding, such as cp1252, cp1251, "
                "mac-roman or shift-jis."
            ) from None
        log.warning("The file is not UTF-8, and is read as Windows-1252. If that is wrong, give --encoding.")
        text = western
    text = text.lstrip("\ufeff").rstrip("\x1a\x00")
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", text[:4096])) > max(2, len(text[:4096]) / 50):
        raise UsageError("it is not text, a workbook or Parquet.")
    return text


def _unicode_form(raw: bytes) -> str:
    if marked := next((name for mark, name in _MARKS if raw.startswith(mark)), None):
        return marked
    even, odd = raw[0:200:2].count(0), raw[1:200:2].count(0)
    if max(even, odd) > min(len(raw), 200) / 4 > 8 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _western(raw: bytes) -> str | None:
    if not raw.decode(errors="ignore").isascii():  # Part of it is UTF-8, so no one encoding is right.
        return None
    try:
        text = raw.decode("cp1252")
    except UnicodeDecodeError:
        return None
    return None if _NOT_WESTERN.search(text) else text
