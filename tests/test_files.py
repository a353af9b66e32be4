"""Users' files: the same items as from a clean one, or a message that names the option."""

import csv
import gzip
import json
import unicodedata
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.files import columns, export
from fairsay.files import read as files
from fairsay.files.layout import Layout
from fairsay.files.read import read_sheet
from fairsay.files.sheet import Sheet, plain_name
from tests.sheets import delimited, sheet, texts, workbook

TEXTS = ['Café, "au lait"; please', "Two\nlines", "NA", "1.10"]
RUSSIAN = "Привет"
ROWS = [["id", "text"], *([f"00{index}", text] for index, text in enumerate(TEXTS))]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


FORMS = {
    "plain.csv": delimited(ROWS),
    "bom.csv": delimited(ROWS).encode("utf-8-sig"),
    "utf16.txt": delimited(ROWS, delimiter="\t").encode("utf-16"),
    "utf16-no-mark.csv": delimited(ROWS).encode("utf-16-le"),
    "windows.csv": delimited(ROWS, delimiter=";").replace("o\nl", "o\r\nl").encode("cp1252"),
    "old-mac.csv": delimited(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "pipes.csv": delimited(ROWS, delimiter="|"),
    "hint.csv": "sep=;\r\n" + delimited(ROWS, delimiter=";"),
    "titles.csv": delimited([["Comments, March"], [], ["ID", " Text "], *ROWS[1:3], ["", ""], *ROWS[3:], []]),
    "joined.csv": delimited(ROWS[:3]) + delimited([ROWS[0], *ROWS[3:]]),
    "escaped.csv": delimited(ROWS, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "zipped.TSV.GZ": gzip.compress(delimited(ROWS, delimiter="\t").encode()),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "indented.jsonl": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "fenced.json": f"```json\n// Rows\n{json.dumps(RECORDS)}\n```",
    "array.json": json.dumps(RECORDS),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"count": 4, "rows": RECORDS}),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "split.json": pd.DataFrame(RECORDS).to_json(orient="split"),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "book.xlsx": workbook(about=[["An export"]], rows=[[], [None, "Title"], *([None, *row] for row in ROWS)]),
    "misnamed.csv": workbook(rows=ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_an_ordinary_file_reads_as_a_clean_one(name):
    assert texts(FORMS[name], name) == TEXTS


def test_a_late_quoted_comma_ids_and_na_survive():
    content = "id,text\n" + "007,plain\n" * 25_000 + '008,"a, b"\nno,NA\n#9,1.10\n'
    rows = sheet(content).rows
    assert (len(rows), rows[0], rows[-3:]) == (
        25_003,
        ["007", "plain"],
        [["008", "a, b"], ["no", "NA"], ["#9", "1.10"]],
    )


@pytest.mark.parametrize(
    ("content", "name", "layout", "expected"),
    [
        ("text\nYes, well, no\n# Not a comment\n", "one.csv", {}, ["Yes, well, no", "# Not a comment"]),
        (
            'id,text\n1,"Well" she said\n2,"Unclosed\n3,fine\n',
            "stray.csv",
            {},
            ['"Well" she said', '"Unclosed', "fine"],
        ),
        ('id,text\n1,"Open\n2,A 5"\n3,fine\n', "two.csv", {"quotes": "none"}, ['"Open', 'A 5"', "fine"]),
        ('id,text\n1,"Dear all\nthanks, bye"\n2,fine\n', "letter.csv", {}, ["Dear all\nthanks, bye", "fine"]),
        ('id, text\n1, "a, b"\n', "spaced.csv", {}, ["a, b"]),
        ("1;One, two\n2;Three\n", "bare.csv", {"header_row": 0, "text_column": "2"}, ["One, two", "Three"]),
        ("One, two\nThree\n", "bare.csv", {"header_row": 0}, ["One, two", "Three"]),
        ("id;Äußerung\n1;Eins\n", "named.csv", {"text_column": "äußerung"}, ["Eins"]),
        ('"One", two\n\nThree\u2028four\n', "lines.txt", {}, ['"One", two', "Three\u2028four"]),
        ("id\ttext\n1\ta\x00b\n", "nul.tsv", {}, ["a\x00b"]),
        ("id,text\n1,\n2,b\n", "gap.csv", {}, [None, "b"]),
        (f"text\n{RUSSIAN}\n".encode("cp1251"), "ru.csv", {"encoding": "cp1251"}, [RUSSIAN]),
        ('{"text": "a"}\n{"Text": "b"}\n{"id": 3}\n', "keys.jsonl", {}, ["a", "b", None]),
        (workbook(a=[["text"], ["=1+1"], [12]]), "formula.xlsx", {}, ["=1+1", "12"]),
    ],
)
def test_no_row_is_dropped_merged_or_retyped(content, name, layout, expected):
    assert texts(content, name, **layout) == expected


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        ("1,One\n2,Two\n", "bare.csv", "--header-row 0"),
        ("1,One\n2,message\n3,Three\n", "bare.csv", "--header-row 2"),
        ("id,text\n1,One, two\n", "wide.csv", "line 2 has 3 cells"),
        ('id,text\n1,"Open\n2,A 5"\n3,fine\n', "two.csv", "--quotes none"),
        ("claim,comment\na,b\n", "both.csv", "--text-column"),
        ("text,Text\na,b\n", "twice.csv", "--text-column"),
        ("text\nCafé\n".encode() + "Thé\n".encode("cp1252"), "mixed.csv", "line 3"),
        ('{"text": "a"}\n{"text": "b\n', "cut.jsonl", "line 2"),
        (workbook(a=ROWS, b=ROWS), "two.xlsx", "--sheet: a, b"),
        (workbook(a=ROWS)[:300], "torn.xlsx", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old.xls", "Save it as .xlsx"),
        (b"\x00\x01\x02\x03\x05\x00\x00\x07", "blob.bin", "not text"),
        ("", "empty.csv", "no rows"),
        ("id,text\n", "header.csv", "no rows"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_cause(content, name, said):
    with pytest.raises(UsageError, match=said):
        texts(content, name)


@pytest.mark.parametrize("name", ["big.txt", "big.txt.gz"])
def test_a_file_past_the_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr(files, "MOST_BYTES", 2**20)
    content = b"a\n" * 2**20
    with pytest.raises(UsageError, match="more than 1 MB"):
        sheet(gzip.compress(content) if name.endswith("gz") else content, name)


def golds(labels, **layout):
    content = delimited([["text", "label"], *(["A text", label] for label in labels)])
    return [item.gold for item in columns.labelled(sheet(content), Layout(**layout))]


def test_a_label_that_could_point_either_way_is_never_guessed():
    for labels in (["0", "1"], ["TRUE", "false"], ["yes", "no"], ["toxic", "unsure"]):
        with pytest.raises(UsageError, match="--unacceptable"):
            golds(labels)
    with pytest.raises(UsageError, match="No row has the label"):
        golds(["0", "1"], unacceptable=["2"])
    assert golds(["Toxic ", "\uff42enign", ""]) == ["unacceptable", "acceptable", None]
    assert golds(["1.0", "0", "2"], unacceptable=["1", "2"]) == ["unacceptable", "acceptable", "unacceptable"]


CELLS = st.text(
    st.sampled_from('ab ,;|\t"\n\\#=é😀0') | st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=8
)
TABLES = st.lists(st.tuples(st.integers(0, 99).map("{:03}".format), CELLS, CELLS).map(list), min_size=1, max_size=6)
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@in_one_folder
@given(
    TABLES, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_whatever_a_csv_writer_wrote_is_read_back(rows, separator, end, encoding):
    content = delimited([["id", "text", "note"], *rows], delimiter=separator, lineterminator=end).encode(encoding)
    assert sheet(content, quotes="standard").rows == rows


@in_one_folder
@given(TABLES, st.sampled_from(["xlsx", "jsonl", "json", "parquet", "csv.gz"]))
def test_what_we_write_gives_the_same_texts(rows, extension):
    written = Sheet(["id", "text", "note", "verdict", "outcome", "explanation"], [[*row, "", "", ""] for row in rows])
    export.write(written, Path(f"out.{extension}"))
    read = read_sheet(f"out.{extension}", Layout(quotes="standard"))
    assert list(columns.items(read, Layout())) == list(columns.items(written, Layout()))


@in_one_folder
@given(st.binary(max_size=40) | CELLS.map(str.encode), st.sampled_from(["csv", "jsonl", "txt", "xlsx"]))
def test_any_bytes_give_rows_or_a_message(content, extension):
    try:
        found = sheet(content, f"any.{extension}")
    except UsageError as error:
        assert str(error).startswith(f"Cannot read any.{extension}: ")  # noqa: PT017
    else:
        assert {len(row) for row in found.rows} == {len(found.columns)}


def test_types_are_kept_where_the_format_has_them():
    row = [7, "A text", datetime(2026, 1, 2), True]
    export.write(sheet(workbook(a=[["id", "text", "day", "seen"], row]), "in.xlsx"), Path("out.xlsx"))
    assert read_sheet("out.xlsx", Layout()).rows == [row]
    frame = pd.DataFrame({"id": pd.array([1, None], "Int8"), "text": ["a", "b"]})
    export.write(sheet(frame.to_parquet(), "in.parquet"), Path("out.parquet"))
    assert str(read_sheet("out.parquet", Layout()).types[0].type) == "int8"


def test_a_long_run_of_accents_is_put_in_order_a_piece_at_a_time(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    for marks in ("\u0301\u0316", "\uff9e\u0301"):
        assert (len(clean("1" + marks * 40_000)), plain_name("1" + marks * 40_000)) == (80_001, "1")
    assert max(lengths) <= 64
