"""Which row is the header, which column is the text, and when a line is one text."""

import json
from pathlib import Path

import pandas as pd
import pytest

from fairsay.core.errors import UsageError
from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.plan.collection import read_folder
from tests.sheets import delimited, items, sheet, texts, workbook

MOON, COPPER = "The moon is cheese.", "Copper conducts."
HEADERS = {
    "pandas": [["", "text", "type"], [0, MOON, "post"], [1, COPPER, "comment"]],
    "two indexes": [["", "", "claim", "type"], [0, 0, MOON, "text"], [0, 1, COPPER, "text"]],
    "gaps": [["", "text", "type"], [], [0, MOON, "post"], [], [1, COPPER, "comment"]],
    "unnamed middle": [["text", "", "type"], [MOON, "x", "post"], [COPPER, "y", "post"]],
    "title and index": [["Message"], ["", "text"], [0, MOON], [1, COPPER]],
    "padded title": [["Comments", ""], ["id", "text"], [0, MOON], [1, COPPER]],
    "title of two cells": [["Comments", " March"], [], ["id", "text"], [0, MOON], [1, COPPER]],
    "export details": [["Export", "post", ""], [], ["id", "by", "body"], [0, "a", MOON], [1, "b", COPPER]],
    "comments": [["id", "Comments", "type"], [0, MOON, "post"], [1, COPPER, "post"]],
    "comments as notes": [["claim", "comments"], [MOON, "Odd"], [COPPER, "Fine"]],
}


@pytest.mark.parametrize("name", HEADERS)
def test_the_header_is_the_first_row_that_names_the_text_and_is_no_title(name):
    rows = HEADERS[name]
    assert texts(delimited(rows)) == [MOON, COPPER]
    assert texts(delimited(rows, delimiter="\t"), "file.tsv") == [MOON, COPPER]
    assert texts(workbook(a=rows, notes=[["About this export"]]), "file.xlsx") == [MOON, COPPER]


def test_two_rows_that_could_be_the_header_are_an_error():
    with pytest.raises(UsageError, match="lines 1 and 2 both look like the header"):
        texts(f"text,label,\n{MOON},a,comment\n")
    assert texts(f"text,label,\n{MOON},a,comment\n", header_row=1) == [MOON]


def test_a_single_column_keeps_a_row_that_looks_like_a_header():
    assert texts("text\nAnswer, please\nYes, well, no\n") == ["Answer, please", "Yes, well, no"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Answer, please", "I like them, but they are all criminals"],
        ["Answer,please", "I like them, but they are all criminals"],
        ["Text, please", "No"],
        ["Comment; anyone", "I came; I left"],
        ["Hello, post"],
        ["message", "Two, three"],
    ],
)
@pytest.mark.parametrize("layout", [{}, {"header_row": 0}])
def test_lines_stay_lines(lines, layout):
    assert texts("\n".join(lines), "lines.txt", **layout) == lines


@pytest.mark.parametrize("header", ["id,text", "by,message", "id, comment", "by, text", "by\tpost", "by | post"])
def test_a_table_is_one_under_any_extension(header, caplog):
    separator = header[2:].rstrip("abcdefghijklmnopqrstuvwxyz")
    assert texts(f"{header}\n1{separator}{MOON}\n2{separator}{COPPER}\n", "table.txt") == [MOON, COPPER]
    assert not caplog.text


@pytest.mark.parametrize(("separator", "option"), [("\t", "tab"), (";", "';'"), (",", "','"), ("|", "'|'")])
def test_lines_that_hold_labels_get_a_warning_with_the_options(caplog, separator, option):
    rows = [["Du bist ein Trottel.", "OFFENSE", "INSULT"], ["Guten Tag.", "OTHER", "OTHER"]]
    content = delimited(rows, delimiter=separator)
    assert texts(content, "train.txt") == content.splitlines()
    assert f"--separator {option}, with --header-row 0 and --text-column" in caplog.text
    caplog.clear()
    assert texts(content, "train.txt", separator="none") == content.splitlines()
    assert texts(content, "train.txt", separator=separator, header_row=0, text_column="1") == [r[0] for r in rows]
    assert not caplog.text


def test_prose_gets_no_warning(caplog):
    assert len(texts("Yes, it is.\nNo, it costs 1,000.\nWell, no.\n", "lines.txt")) == 3
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        ("AS LIÇÕES não são fáceis.", "cp1252", "cp1252"),
        ("Dítě", "cp1250", "cp1250"),
        ("Привет, мир", "cp1251", "cp1251"),
        ("こんにちは", "shift-jis", "cp932"),
        ("Dítě", "utf-16", None),
        ("Dítě", "utf-32", None),
        ("Dítě", "utf-8", None),
        ("1 ~{ab~} +AOk- \x1b[0m", "ascii", None),
    ],
)
def test_an_encoding_is_found_and_named_unless_it_is_unicode(caplog, text, encoding, named):
    assert texts(f"text\n{text}\n".encode(encoding)) == [text]
    assert [f"is read as {named}." in message for message in caplog.messages] == [True] * bool(named)


def test_a_late_accent_counts():
    assert texts(("text\n" + f"{MOON}\n" * 12_000 + "Café crème\n").encode("cp1252"))[-1] == "Café crème"


NESTED = [{"id": 1, "data": {"text": "You are a fool.", "turns": [{"say": "Hi"}, {"say": "Bye"}], "label": "toxic"}}]


@pytest.mark.parametrize(
    ("content", "name"), [(json.dumps(NESTED), "a.json"), (pd.DataFrame(NESTED).to_parquet(), "a.parquet")], ids=[0, 1]
)
def test_a_path_finds_a_nested_field(content, name):
    layout = Layout(text_column="data.text", context_column="data.turns.-1.say", label_column="data.label")
    found = sheet(content, name)
    [item] = columns.labelled(found, layout)
    assert (item.text, item.context, item.gold) == ("You are a fool.", "Bye", "unacceptable")
    assert found.columns == ["id", "data"]


@pytest.mark.parametrize("column", ["", "data", "2", "data.turns", "data.txet"])
def test_an_object_is_never_sent_as_the_text(column):
    with pytest.raises(UsageError, match="--text-column") as raised:
        texts(json.dumps(NESTED), "a.json", text_column=column)
    assert "'data.turns.*.say'" in raised.value.excerpt


def test_a_question_is_used_with_a_document_or_without():
    content = f"text,question\n{MOON},Why?\n"
    assert [(item.kind, item.question) for item in items(content)] == [("claim", "Why?")]
    assert [item.context for item in items(content, context_column="question")] == ["Why?"]
    assert texts(content, question_column="none") == [MOON]
    [item] = items("answer,context,question\na,b,c\n", document_column="context")
    assert (item.document, item.question) == ("b", "c")


@pytest.mark.parametrize(
    ("content", "layout", "said"),
    [
        ("text,context,document\na,b,c\n", {}, "does not see the context of 1 row"),
        ('{"text": "a", "document": [{"b": "c"}]}', {}, "sees as JSON"),
        ('{"text": "a"}', {"header_row": 2}, "--header-row does not apply"),
        ("text\na\n", {"sheet": "b"}, "--sheet does not apply"),
    ],
)
def test_what_goes_unused_gets_a_warning(caplog, content, layout, said):
    assert texts(content, **layout) == ["a"]
    assert said in caplog.text


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("1,secret\n2,b\n", {}),
        ("1,secret\n2,b\n", {"header_row": 1}),
        ("text,secret\na,b\n", {}),
        ("text,label\na,secret\n", {}),
        ("text,label\na,secret\n", {"unacceptable": ["x"]}),
        ('{"secret": 1, "secret": 2}', {}),
    ],
)
def test_an_error_quotes_cells_only_in_its_excerpt(content, layout):
    with pytest.raises(UsageError) as raised:
        columns.labelled(sheet(content, **layout), Layout(**layout))
    assert "secret" not in repr(raised.value)
    assert "secret" in raised.value.excerpt


def test_a_warning_quotes_cells_only_in_its_excerpt(caplog):
    columns.labelled(sheet("text,label\na,x\nb,y\nc,secret\n"), Layout(unacceptable=["x"]))
    [record] = caplog.records
    assert ("secret" in caplog.text, "secret" in record.excerpt) == (False, True)


def test_a_folder_of_documents_may_hold_other_things():
    Path("docs/folder.md").mkdir(parents=True)
    Path("docs/._a.txt").write_bytes(bytes(50) + b"\x05")
    Path("docs/a.txt").write_bytes("AS LIÇÕES não são fáceis.".encode("cp1252"))
    assert list(read_folder(Path("docs"))) == [("a.txt", "AS LIÇÕES não são fáceis.")]
    Path("docs/gone.txt").symlink_to("nowhere")
    with pytest.raises(UsageError, match=r"gone\.txt: No such file"):
        list(read_folder(Path("docs")))
