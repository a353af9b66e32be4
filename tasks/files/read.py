"""Users' own files, as people save them. What is ambiguous gets a message that names the option to settle it."""

import gzip
import io
import sys
import zlib
from pathlib import Path

from fairsay.tasks.files import delimited, typed
from fairsay.tasks.files.decoding import decode
from fairsay.tasks.files.layout import HUB, Layout
from fairsay.tasks.files.sheet import MOST_BYTES, MOST_ROWS, Sheet
from fairsay.tasks.method.errors import UsageError

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook. Save it as .xlsx or CSV",
    b"%PDF": "a PDF. Save its text as .txt or CSV",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file",
}


def read_sheet(source: str, layout: Layout) -> Sheet:
    """`source` is a path, `-` for standard input, or a hub data set."""
    name = "standard input" if source == "-" else source
    try:
        sheet = typed.from_hub(source) if source.startswith(HUB) else _parse(*_content(source), layout)
        if len(sheet.rows) > MOST_ROWS:
            raise UsageError(f"it has more than {MOST_ROWS:,} rows. Split it.")
        if not sheet.rows:
            raise UsageError("it has no rows.")
    except UsageError as error:
        raise error.prefixed(f"Cannot read {name}: ") from None
    return sheet


def _content(source: str) -> tuple[bytes, str]:
    """The bytes, unzipped, and the extension."""
    too_large = UsageError(f"it holds more than {MOST_BYTES // 2**20} MB. Split it.")
    try:
        if source != "-" and Path(source).stat().st_size > MOST_BYTES:
            raise too_large
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if raw.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(raw)) as unzipped:
                raw = unzipped.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{getattr(error, 'strerror', None) or error}.") from None
    if len(raw) > MOST_BYTES:
        raise too_large
    return raw, Path(source.lower().removesuffix(".gz")).suffix


def _parse(raw: bytes, extension: str, layout: Layout) -> Sheet:
    """Content decides before the extension does, since files get renamed."""
    if raw.startswith(b"PAR1"):
        return typed.from_parquet(raw)
    if raw.startswith(b"PK\x03\x04"):
        from fairsay.tasks.files.workbook import from_workbook

        return from_workbook(raw, layout)
    for signature, kind in _NOT_READ.items():
        if raw.startswith(signature):
            raise UsageError(f"it is {kind}.")
    text = decode(raw, layout.encoding)
    if extension in (".json", ".jsonl", ".ndjson") or typed.looks_like_json(text):
        return typed.from_json(text)
    return delimited.from_text(text, layout, is_table=extension in (".csv", ".tsv", ".tab", ".psv"))
