"""Files that are broken, or far larger than they look: each is read, or refused with its cause."""

import gzip
import io
import json
import random
import tracemalloc
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsay.core.errors import UsageError
from fairsay.files import export, limits
from fairsay.files.sheet import Sheet
from tests.sheets import edited, saved, sheet, texts, workbook

BOOK = workbook(a=[["text", "group"], ["One", "x"], ["Two"]])


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_cell(address):
    row = address.lstrip("ADFX")
    return edited(BOOK, b"</sheetData>", f'<row r="{row}"><c r="{address}"><v>1</v></c></row></sheetData>'.encode())


def test_merged_cells_are_not_expanded():
    merges = b'</sheetData><mergeCells><mergeCell ref="D1:H1048576"/><mergeCell ref="B2:B1048576"/></mergeCells>'
    assert sheet(edited(BOOK, b"</sheetData>", merges), "a.xlsx").rows == [["One", "x"], ["Two", "x"]]


def test_a_far_cell_is_read_or_named():
    assert sheet(with_cell("A1048576"), "a.xlsx").lines == [2, 3, 1_048_576]
    with pytest.raises(UsageError, match="column XFD and row 1,048,576"):
        sheet(with_cell("XFD1048576"), "a.xlsx")
    styled = edited(BOOK, b"</sheetData>", b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>')
    assert texts(styled, "a.xlsx") == ["One", "Two"]


def test_a_workbook_keeps_what_its_cells_show():
    book = openpyxl.Workbook()
    for row in [["text", "id"], ["=> a & b", 7], ["#NAME?", 8], ["=1+1", 0.5]]:
        book.active.append(row)
    book.active["B2"].number_format = "000"
    content = edited(saved(book), b"<v>8</v>", b"<v>1234567890123456789</v>")
    assert sheet(content, "a.xlsx").rows == [["=> a & b", "007"], ["#NAME?", "1234567890123456789"], ["=1+1", 0.5]]


@pytest.mark.parametrize("stored", [b"><f>%b</f><v>0</v>", b' t="e"><f>%b</f><v>#NAME?</v>'])
def test_a_text_that_was_saved_as_a_formula_is_read_as_the_text(stored):
    content = workbook(a=[["text"], [7]])
    assert texts(edited(content, b' t="n"><v>7</v>', stored % b") all late"), "a.xlsx") == ["=) all late"]


def test_a_formula_that_came_to_zero_keeps_its_value():
    content = edited(workbook(a=[["text"], [7]]), b"<v>7</v>", b"<f>1-1</f><v>0</v>")
    assert texts(edited(content, b'fullCalcOnLoad="1"', b""), "a.xlsx") == ["0"]


def test_a_date_before_1900_is_written_and_read_as_that_date():
    rows = [["a", date(1850, 3, 1), -3], ["b", datetime(1899, 6, 1, 12, 30), -0.5]]
    expected = [["a", "1850-03-01", -3], ["b", "1899-06-01 12:30:00", -0.5]]
    assert sheet(workbook(a=[["text", "day", "n"], *rows]), "a.xlsx").rows == expected
    export.write(Sheet(["text", "day", "n"], rows), Path("out.xlsx"))
    assert [list(row) for row in openpyxl.load_workbook("out.xlsx").active.values][1:] == expected


@pytest.mark.parametrize("name", ["a.txt.gz", "a.csv.gz", "a.jsonl.gz"])
def test_reading_stops_at_the_limit_on_rows(monkeypatch, name):
    monkeypatch.setattr(limits, "MOST_ROWS", 1000)
    line = b'{"text": "a"}\n' if "json" in name else b"a\n"
    content = gzip.compress(line * (2_000_000 // len(line)))
    sheet(b"Loads the detector: \xc3\xa9", "warm.txt")
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="more than 1,000 rows"):
            sheet(content, name)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", ["parquet", "dictionary", "xlsx"])
def test_a_value_that_repeats_counts_each_time(monkeypatch, form):
    monkeypatch.setattr(limits, "MOST_BYTES", 2**20)
    column = pa.array(["word " * 2000] * 500)
    if form == "xlsx":
        rows = b"".join(b'<row r="%d"><c r="A%d" t="s"><v>0</v></c></row>' % (n, n) for n in range(4, 500))
        with zipfile.ZipFile(buffer := io.BytesIO(edited(BOOK, b"</sheetData>", rows + b"</sheetData>")), "a") as book:
            book.writestr("xl/SharedStrings.xml", f"<sst><si><t>{column[0]}</t></si></sst>")
        content = buffer.getvalue()
    else:
        content = parquet(text=column.dictionary_encode() if form == "dictionary" else column)
    assert len(content) < 100_000
    with pytest.raises(UsageError, match="more than 1 MB once unpacked"):
        sheet(content, "a.bin")


@pytest.mark.parametrize("blank", ["\n", "\r", ",\r\n"])
def test_blank_lines_count_for_nothing(blank):
    found = sheet("id,text\n1,One\n" + blank * 4_000_001 + "2,Two\n", separator=",")
    assert (found.rows, found.lines) == ([["1", "One"], ["2", "Two"]], [2, 4_000_004])


REFUSED = {
    "cell.csv": (lambda: "id,text\n1," + "a" * 10_000_001, "line 2 has over 10,000,000 characters"),
    "keys.jsonl": (lambda: "".join(f'{{"text": "a", "k{n}": 1}}\n' for n in range(20_000)), "20,000,000 cells"),
    "wide.csv": (lambda: "id,text\n1" + "," * 100_000, "16,384 columns"),
    "long-row.json": (lambda: '{"columns": ["text"], "data": [["a", "b"]]}', "row 1 has 2 cells"),
    "data.json": (lambda: '{"columns": ["text"], "data": 5}', "There is no column 'text'"),
    "deep.json": (lambda: "[" * 100_000, "line 1"),
    "bytes.parquet": (lambda: parquet(text=pa.array([b"\xff"]).view(pa.string())), "'text' holds text that is not UTF"),
    "date.parquet": (lambda: parquet(text=["a"], day=pa.array([2**60], pa.timestamp("us"))), "'day' holds a timestamp"),
    "files.zip": (lambda: zipped(a="text\nOne"), "a zip archive, but not an xlsx"),
    "empty.zip": (zipped, "a zip archive, but not an xlsx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    content, said = REFUSED[name]
    with pytest.raises(UsageError, match=said):
        texts(content(), name)


KEYS = st.sampled_from(["text", "Text", "columns", "data", "0", ""])
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


def is_read_or_refused(content, name):
    try:
        found = sheet(content, name)
        return len(texts(content, name)) == len(found.rows) and {*map(len, found.rows)} == {len(found.columns)}
    except UsageError:
        return True


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(VALUES)
def test_any_json_gives_rows_or_a_message(value):
    assert is_read_or_refused(json.dumps(value), "any.json")


@pytest.mark.parametrize("content", [BOOK, parquet(text=["One", "Two"], id=[1, 2])], ids=["xlsx", "parquet"])
def test_a_damaged_file_gives_rows_or_a_message(content):
    chance = random.Random(0)
    for _ in range(60):
        damaged = bytearray(content)
        damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        assert is_read_or_refused(bytes(damaged), "any.bin")
