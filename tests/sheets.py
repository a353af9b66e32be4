"""Writing small files, and reading them as a user's."""

import csv
import io
import json
import zipfile
from pathlib import Path

import openpyxl

from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.files.read import read_sheet


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    return saved(book)


def edited(content, old, new):
    """A workbook with a replacement made in its XML."""
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return buffer.getvalue()


def sheet(content, name="file.csv", **layout):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sheet(name, Layout(**layout))


def items(content, name="file.csv", **layout):
    return list(columns.items(sheet(content, name, **layout), Layout(**layout)))


def texts(content, name="file.csv", **layout):
    return [item and item.text for item in items(content, name, **layout)]
