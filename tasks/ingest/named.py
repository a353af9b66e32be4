"""Reading a corpus as its `[corpora.NAME]` table says: joined with its labels, filtered and labelled by rules."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import duckdb
import pyarrow as pa

from fairsay.checkers.seen import item_key
from fairsay.core.errors import UsageError
from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import Item, Split
from fairsay.core.words import counted
from fairsay.files import columns
from fairsay.files.export import unique_names
from fairsay.files.layout import Layout, NamedCorpus
from fairsay.files.lookup import given_column
from fairsay.files.read import read_sheet
from fairsay.files.sheet import Sheet, as_text
from fairsay.store import database

log = logging.getLogger(__name__)

TEST_SHARE = 0.2
_SPLITS: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_GOLD = "fairsay_gold"
_VERDICTS = {True: "unacceptable", False: "acceptable", None: None}


def read_labelled(source: str, layout: Layout) -> list[Item]:
    """Read the items of a labelled file, or of the corpus that a table describes."""
    if isinstance(layout, NamedCorpus):
        return read_named(layout)
    return columns.labelled(read_sheet(source, layout), layout)


def read_named(corpus: NamedCorpus) -> list[Item]:
    """Read the corpus's items. Where a rule gives NULL, `where` leaves the row out and the label is missing."""
    sheet = read_sheet(corpus.file, corpus)
    if corpus.labels_file:
        sheet = _joined(sheet, corpus)
    if corpus.where:
        kept = [place for place, counts in enumerate(_evaluate(sheet, "where", corpus.where)) if counts]
        log.info("`where` keeps %d of the %d rows of %s.", len(kept), len(sheet.rows), corpus.file)
        if not kept:
            raise UsageError("`where` keeps no row.")
        lines = [sheet.lines[place] for place in kept] if sheet.lines else ()
        sheet = replace(sheet, rows=[sheet.rows[place] for place in kept], lines=lines)
    if corpus.unacceptable_when:
        flags = _evaluate(sheet, "unacceptable_when", corpus.unacceptable_when)
        labelled = [[*row, _VERDICTS[flag]] for row, flag in zip(sheet.rows, flags, strict=True)]
        sheet = replace(sheet, columns=[*sheet.columns, _GOLD], rows=labelled)
        corpus = corpus.model_copy(update={"label_column": _GOLD})
    return columns.labelled(sheet, corpus, slices=corpus.slices)


def of_split(items: list[Item], split: Literal["all", Split]) -> list[Item]:
    """Take a table's items by their `split` column, or else by a hash, which no other row can change."""
    if split == "all":
        return items
    if not any("split" in item.slices for item in items):
        return [item for item in items if split_by_hash(item.cluster or item_key(item.text), TEST_SHARE) == split]
    stated = [_SPLITS.get(item.slices.get("split", "").casefold()) for item in items]
    if neither := Counter(stated)[None]:
        log.warning("Neither split takes %s whose `split` is not train or test.", counted(neither, "row"))
    return [item for item, found in zip(items, stated, strict=True) if found == split]


def _joined(sheet: Sheet, corpus: NamedCorpus) -> Sheet:
    """Add the labels file's other columns to each row. A row that it lacks gets empty cells."""
    ours, theirs = (corpus.join_on, corpus.join_on) if isinstance(corpus.join_on, str) else corpus.join_on
    labels = read_sheet(corpus.labels_file, Layout(text_column=theirs))
    key, label_key = given_column(sheet, ours, "join_on"), given_column(labels, theirs, "join_on")
    places = [place for place in range(len(labels.columns)) if place != label_key.place or label_key.path]
    by_key: dict[str, list[Any]] = {}
    for index, row in enumerate(labels.rows):
        cells = [row[place] for place in places]
        if by_key.setdefault(as_text(label_key.cell(row)).strip(), cells) != cells:
            raise UsageError(f"{labels.line(index)} of {corpus.labels_file} gives its {theirs} a second, other label.")
    keys = [as_text(key.cell(row)).strip() for row in sheet.rows]
    if unmatched := by_key.keys() - set(keys):
        rows = counted(len(unmatched), "row matches", "rows match")
        log.warning("In %s, %s no row of %s.", corpus.labels_file, rows, corpus.file)
    joined = [[*row, *by_key.get(found, [None] * len(places))] for row, found in zip(sheet.rows, keys, strict=True)]
    return replace(
        sheet, columns=[*sheet.columns, *(labels.columns[place] for place in places)], rows=joined, types=None
    )


def _evaluate(sheet: Sheet, key: str, rule: str) -> list[bool | None]:
    """Evaluate a condition on each row, in a database that can reach no file."""
    names = [name.strip() or f"column_{place + 1}" for place, name in enumerate(sheet.columns)]
    table = pa.table([_typed([row[place] for row in sheet.rows]) for place in range(len(names))], unique_names(names))
    with database.connect() as db:
        rows = db.from_arrow(table)
        db.execute("set enable_external_access = false; set lock_configuration = true")
        try:
            results = rows.select(duckdb.SQLExpression(rule))
            if [str(type_) for type_ in results.types] != ["BOOLEAN"]:
                raise UsageError(f"`{key}` must be true or false for each row, as `score >= 0.5` is.")
            flags = [flag for (flag,) in results.fetchall()]
        except duckdb.Error as error:  # Its message may quote a cell.
            raise UsageError(f"DuckDB cannot evaluate `{key}`.", excerpt=str(error).strip()) from None
    if len(flags) != len(sheet.rows):
        raise UsageError(f"`{key}` must give one value for each row.")
    return flags


def _typed(cells: list[Any]) -> pa.Array:
    """Make a column numeric where all of its cells are numbers, as a text file's cells come as text."""
    values = [cell.strip() or None if isinstance(cell, str) else cell for cell in cells]
    if all(isinstance(value, str | None) for value in values):
        with suppress(pa.ArrowInvalid):
            return pa.array(values, pa.string()).cast(pa.float64())
    with suppress(pa.ArrowException, OverflowError):
        return pa.array(values)
    return pa.array([None if value is None else as_text(value) for value in values])
