"""Nothing is lost on the way out, and a failure says whose it is."""

import csv
import io
import json
import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsay import cli
from fairsay.core.errors import FairsayError, InternalError, StoppedError, UsageError
from fairsay.files import export
from fairsay.files.layout import Layout
from fairsay.files.read import read_sheet
from fairsay.files.sheet import Sheet
from fairsay.tasks.report import tables


@given(st.lists(st.sampled_from(["a", "a_2", "a_3", "a_2_2", "a_3_3", ""]), max_size=7))
def test_names_become_unique_and_the_first_of_each_stays(names):
    unique = export.unique_names(names)
    assert len(set(unique)) == len(names)
    assert all(unique[names.index(name)] == name for name in names)


@pytest.mark.parametrize("extension", ["jsonl", "json", "parquet", "csv", "xlsx"])
def test_a_repeated_name_loses_no_column_in_a_file(extension):
    export.write(Sheet(["text", "a", "a", "a_3"], [["w", "x", "y", "z"]]), Path(f"out.{extension}"))
    assert read_sheet(f"out.{extension}", Layout()).rows == [["w", "x", "y", "z"]]


def test_a_repeated_name_loses_no_column_on_stdout():
    table = tables.Table(["n", "n"], [[1, 2]])
    assert json.loads(tables.render(table, "json")) == [{"n": 1, "n_2": 2}]
    assert tables.render(table, "text", polished=True).split()[-2:] == ["1", "2"]
    assert tables.cards(table).split() == ["n", "1", "n_2", "2"]


@pytest.mark.parametrize("reply", ["a" * 42_000, "\x01" * 6000], ids=["long", "long once escaped"])
def test_a_cell_that_xlsx_cuts_gets_a_warning(caplog, reply):
    export.write(Sheet(["text", "explanation"], [["a", "b" * 32_767], ["b", reply]]), Path("out.xlsx"))
    assert "1 cell is cut to the 32,767 characters that xlsx holds, first in row 3" in caplog.text
    assert [row[1][-1] for row in read_sheet("out.xlsx", Layout()).rows] == ["b", "…"]


def test_csv_on_stdout_is_guarded_and_exact():
    rows = [["a;=1+1;b", 1], ["a\t=1", 2], ["=1", -3], ["a\r\nb", 4]]
    content = tables.render(tables.Table(["text", "n"], rows), "csv")
    assert content == 'text,n\n"a;=1+1;b","1"\n"a\t=1","2"\n\'=1,-3\n"a\r\nb",4'
    split = csv.reader(io.StringIO(content, newline=""), delimiter=";")
    assert not [cell for row in split for cell in row if cell.startswith("=")]


def fail_with(error, monkeypatch):
    def command(**_):
        raise error

    monkeypatch.setattr(cli, "app", command)


@pytest.mark.parametrize("error", [KeyError("x"), FairsayError("KeyError: 'x'"), InternalError.of(KeyError("x"))])
def test_a_fault_says_that_it_is_ours(app, monkeypatch, error):
    fail_with(error, monkeypatch)
    said = "Error: KeyError: 'x'\nThis is a fault in fairsay. Set FAIRSAY_DEBUG=1 to see the traceback.\n"
    assert app("run", status=1).err == said


def test_debugging_shows_the_traceback(app, monkeypatch):
    fail_with(KeyError("x"), monkeypatch)
    monkeypatch.setenv("FAIRSAY_DEBUG", "1")
    said = []
    monkeypatch.setattr(cli, "say", said.append)
    app("run", status=1)
    logging.getLogger("fairsay").setLevel(logging.INFO)
    assert "Traceback" in said[0]


def test_only_a_stop_resumes_and_an_excerpt_follows_its_message(app, monkeypatch):
    fail_with(StoppedError("Over budget."), monkeypatch)
    assert "same command resumes" in app("run", status=3).err
    fail_with(UsageError("no header.", excerpt="The row is 'a'.").prefixed("Cannot read x: "), monkeypatch)
    assert app("run", status=2).err == "Error: Cannot read x: no header.\nThe row is 'a'.\n"


def test_the_command_line_shows_a_warnings_excerpt(app):
    Path("mine.csv").write_text("text,label\na,x\nb,y\nc,z\n")
    said = app("ingest", "--corpus", "mine.csv", "--unacceptable", "x").err
    assert "2 different labels count as acceptable.\nThe labels are 'y' (1), 'z' (1)." in said
