"""Users' files, as people save them. What is ambiguous gets a message that names the option to settle it."""

import gzip
import io
import logging
import re
import sys
import zlib
from pathlib import Path
from typing import IO

from fairsay.core.errors import UsageError
from fairsay.files import delimited, json_records
from fairsay.files.decoding import decode
from fairsay.files.layout import HUB, Layout
from fairsay.files.limits import MOST_BYTES, check_size
from fairsay.files.sheet import Sheet

log = logging.getLogger(__name__)

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook. Save it as .xlsx or CSV",
    b"%PDF": "a PDF. Save its text as .txt or CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file",
}
_MARKUP = {
    ".xml": "XML",
    ".html": "HTML",
    ".htm": "HTML",
    ".rtf": "RTF",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
}
_FORMAT_OPTIONS = ("header_row", "separator", "quotes", "encoding", "sheet")


def read_sheet(source: str, layout: Layout) -> Sheet:
    """Read a table from a path, from standard input (`-`), or from a hub data set."""
    name = "standard input" if source == "-" else source
    try:
        sheet = _read(source, name, layout)
        check_size(rows=len(sheet.rows))
        if not sheet.rows:
            raise UsageError("it has no rows.")
    except UsageError as error:
        raise error.prefixed(f"Cannot read {name}: ") from None
    except MemoryError:
        raise UsageError(f"Cannot read {name}: it does not fit in memory. Split it.") from None
    sheet.source = str(Path(source).absolute()) if Path(source).is_file() else name
    return sheet


def read_bytes(source: str) -> bytes:
    """Read a file or standard input (`-`), unzipped if it is gzipped, up to the limit."""
    too_large = UsageError(f"it holds more than {MOST_BYTES // 2**20} MB. Split it.")
    try:
        if source != "-" and Path(source).stat().st_size > MOST_BYTES:
            raise too_large
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            raw = _read_to_limit(file)
        if raw.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(raw)) as unzipped:
                raw = _read_to_limit(unzipped)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{getattr(error, 'strerror', None) or error}.") from None
    if len(raw) > MOST_BYTES:
        raise too_large
    return raw


def _read_to_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    """Read in pieces, as one large read would reserve the whole limit for the smallest file."""
    content = io.BytesIO()
    while content.tell() <= MOST_BYTES and (piece := file.read(2**20)):
        content.write(piece)
    return content.getvalue()


def _read(source: str, name: str, layout: Layout) -> Sheet:
    """Content decides the format before the extension does, since files get renamed."""
    if source.startswith(HUB):
        from fairsay.files.arrow import from_hub

        _warn_of_unused_options(name, layout)
        return from_hub(source)
    raw = read_bytes(source)
    if raw.startswith(b"PAR1"):
        from fairsay.files.arrow import from_parquet

        _warn_of_unused_options(name, layout)
        return from_parquet(raw)
    if raw.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        from fairsay.files.workbook import from_workbook

        _warn_of_unused_options(name, layout, "header_row", "sheet")
        return from_workbook(raw, layout)
    for signature, kind in _NOT_READ.items():
        if raw.startswith(signature):
            raise UsageError(f"it is {kind}.")
    text = decode(raw, layout.encoding, name)
    extension = Path(source.lower().removesuffix(".gz")).suffix
    if extension in (".json", ".jsonl", ".ndjson") or json_records.looks_like_json(text):
        _warn_of_unused_options(name, layout, "encoding", "sheet")
        return json_records.from_json(text, layout)
    if language := _markup(text, extension):
        raise UsageError(f"it is {language}, whose markup would be judged. Save its texts as CSV, JSON or plain text.")
    _warn_of_unused_options(name, layout, "header_row", "separator", "quotes", "encoding")
    return delimited.from_text(text, layout, is_table=extension in (".csv", ".tsv", ".tab", ".psv"))


def _markup(text: str, extension: str) -> str | None:
    """Name the markup language that a file is in, by its extension or by how it starts and ends."""
    if extension in _MARKUP:
        return _MARKUP[extension]
    start, end = text[:4096].lstrip().lower(), text[-4096:].rstrip().lower()
    root = re.match(r"<([\w:.-]+)[^<>]*>\s*<", start)
    if start.startswith(("<?xml", "<!doctype")) or (root and end.endswith(f"</{root[1]}>")):
        return "HTML" if re.match("<(!doctype )?html", start) else "XML"
    return "RTF" if start.startswith("{\\rtf") else None


def _warn_of_unused_options(name: str, layout: Layout, *used: str) -> None:
    """Only a warning, since the option may be meant for another corpus of the same run."""
    for option in layout.model_dump(exclude_defaults=True):
        if option in _FORMAT_OPTIONS and option not in used:
            log.warning("--%s does not apply to the format of %s.", option.replace("_", "-"), name)
