"""What calamine needs done to a workbook's XML first.

It allocates a sheet's whole rectangle and a copy of each shared string, and ends the process if it cannot, so both are
measured here. And some cells that it would read as blank, round or mistake are rewritten as the text that they show.
"""

import io
import re
import zipfile
from xml.etree import ElementTree

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_datetime
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, from_excel

from fairsay.core.errors import UsageError
from fairsay.files.limits import MOST_CELLS, check_size

_CELL = re.compile(rb"<((?:\w+:)?)c\b([^>]*+)(?<!/)>(.*?)</\1c>", re.DOTALL)
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_TYPE = re.compile(rb"""\bt=["'](\w+)["']""")
_STYLE = re.compile(rb"""\bs=["'](\d+)""")
_VALUE = re.compile(rb"<(?:\w+:)?v\b[^>]*>([^<]+)")
_FORMULA = re.compile(rb"<(?:\w+:)?f\b[^>]*>([^<]*)")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si\b")
_EXACT_DIGITS = 15


def prepare(raw: bytes) -> io.BytesIO:
    """Return the workbook as calamine is to read it, or refuse one that is past the limits."""
    prepared = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as source, zipfile.ZipFile(prepared, "w") as target:
        names = {name.lower().replace("\\", "/"): name for name in source.namelist()}
        if "xl/workbook.xml" not in names:
            raise UsageError("it is a zip archive, but not an xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
        check_size(size=sum(member.file_size for member in source.infolist()))
        parts = {path: source.read(name) for path, name in names.items() if path.endswith((".xml", ".rels"))}
        cells = _Cells(parts)
        for path, xml in parts.items():
            target.writestr(names[path], cells.rewrite_sheet(xml) if b"sheetData" in xml else xml)
    prepared.seek(0)
    return prepared


def _number_formats(styles: bytes) -> dict[int, str]:
    """Map each style to the way that it shows a number."""
    root = ElementTree.fromstring(styles)
    codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
    codes |= {form.get("numFmtId", ""): form.get("formatCode", "") for form in root.iterfind("{*}numFmts/{*}numFmt")}
    return dict(enumerate(codes.get(style.get("numFmtId", ""), "") for style in root.iterfind("{*}cellXfs/{*}xf")))


def _find(pattern: re.Pattern[bytes], xml: bytes) -> bytes:
    found = pattern.search(xml)
    return found[1] if found else b""


class _Cells:
    def __init__(self, parts: dict[str, bytes]) -> None:
        self._string_sizes = [len(text) for text in _SHARED_STRING.split(parts.get("xl/sharedstrings.xml", b""))[1:]]
        self._formats = _number_formats(parts.get("xl/styles.xml", b"<none/>"))
        switched_on = re.findall(rb"""\b(\w+)=["'](?:1|true)["']""", parts["xl/workbook.xml"])
        self._is_uncalculated = b"fullCalcOnLoad" in switched_on
        self._epoch = CALENDAR_MAC_1904 if b"date1904" in switched_on else CALENDAR_WINDOWS_1900
        self._size = 0
        self._last_row = 0
        self._columns: set[bytes] = set()

    def rewrite_sheet(self, xml: bytes) -> bytes:
        self._last_row, self._columns = 0, {b"A"}
        xml = _CELL.sub(self._rewrite_cell, xml)
        check_size(size=self._size)
        letters = max(self._columns, key=lambda column: (len(column), column)).decode()
        if column_index_from_string(letters) * self._last_row > MOST_CELLS:
            raise UsageError(
                f"a sheet reaches to column {letters} and row {self._last_row:,}, which is more than {MOST_CELLS:,} "
                "cells. Clear any stray cell far from the table, or split the sheet."
            )
        return xml

    def _rewrite_cell(self, cell: re.Match[bytes]) -> bytes:
        prefix, attributes, content = cell.groups()
        if content and (address := _ADDRESS.search(attributes)):
            self._columns.add(address[1])
            self._last_row = max(self._last_row, int(address[2]))
        kind, value = _find(_TYPE, attributes), _find(_VALUE, content)
        if kind == b"s" and value:
            self._size += self._string_sizes[int(value)]
        if not (shown := self._shown(kind, value, attributes, content)):
            return cell[0]
        return b'<%bc%b t="str"><v>%b</v></%bc>' % (prefix, _TYPE.sub(b"", attributes), shown, prefix)

    def _shown(self, kind: bytes, value: bytes, attributes: bytes, content: bytes) -> bytes:
        """Return the text of a cell that calamine would lose, and nothing for any other."""
        if kind not in (b"", b"n", b"e"):
            return b""
        # A text that starts with = gets saved as a formula: by openpyxl with no value, by XlsxWriter with a 0 that
        # stands in for one, and by a spreadsheet with an error.
        has_no_value = value in (b"", b"#NAME?") or (value == b"0" and self._is_uncalculated)
        if has_no_value and (formula := _FORMULA.search(content)):
            return b"=" + formula[1]
        if kind == b"e":  # Such as #N/A.
            return value
        form = self._formats.get(int(_find(_STYLE, attributes) or 0), "")
        if value.startswith(b"-") and is_datetime(form) in ("date", "datetime"):  # calamine would make it a time.
            return str(from_excel(float(value), self._epoch)).removesuffix(" 00:00:00").encode()
        digits = len(form) if re.fullmatch("00+", form) else 0  # Such a format shows 7 as 007.
        return value.zfill(digits) if value.isdigit() and (digits or len(value) > _EXACT_DIGITS) else b""
