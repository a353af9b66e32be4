"""Bytes into text."""

import logging
import re

import chardet

from fairsay.core.errors import UsageError

log = logging.getLogger(__name__)

# What today's programs save. Among all that chardet knows, a rare code page often wins on a short file.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252 cp1250 cp1251 cp1253 cp1254 "
    "cp1255 cp1256 cp1257 cp874 mac-roman koi8-r cp932 euc-jp cp949 gb18030 big5"
).split()
_ADVICE = "Name the encoding with --encoding, such as utf-8, cp1252, cp1251, mac-roman or shift-jis."


def decode(raw: bytes, encoding: str = "", name: str = "The file") -> str:
    """Decode a file in the given encoding, or else in the one that chardet finds, which is named unless Unicode."""
    used = encoding or _detect(raw)
    try:
        text = raw.decode(used)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {line} is not {used}. {_ADVICE}") from None
    except (LookupError, UnicodeError):
        raise UsageError(f"{encoding!r} is not a known encoding. {_ADVICE}") from None
    text = text.lstrip("\ufeff").rstrip("\x1a\x00")
    start = text[:4096]
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start)) > max(2, len(start) / 50):
        raise UsageError("it is not text, a workbook or Parquet.")
    if not (encoding or used.startswith("utf") or text.isascii()):
        log.warning("%s is not Unicode, and is read as %s. If that is wrong, give --encoding.", name, used)
    return text


def _detect(raw: bytes) -> str:
    found = chardet.detect(raw, max_bytes=len(raw) or 1, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"
