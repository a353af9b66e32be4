"""Columns of reasons: one that is named for its reason and says yes or no, or one that lists each row's reasons."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fairsay.core.cleaning import clean, normalized
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Verdict
from fairsay.files.limits import MOST_REASONS
from fairsay.files.lookup import Column
from fairsay.files.notation import parsed
from fairsay.files.shapes import CROSSES, LABELS, NO, REASONS, YES
from fairsay.files.sheet import Sheet, as_text, plain_name

_BETWEEN_LABELS = re.compile(r"[;|#\n]|,(?!\d)")  # Doccano's CSV has #. 0,5 is a number.
_ALSO_IN_LISTS = {"false", "acceptable", "-"}  # A reason, and two ways to say that there is none.

ReasonLabels = dict[str, Verdict]


class ReasonColumn(NamedTuple):
    """A column with each row's labels by reason."""

    column: Column
    by_row: list[ReasonLabels]
    is_complete: bool = False  # Whether it lists reasons, and so all that apply to a row.


def as_label(cell: Any) -> str:
    """Return a label without its case, spacing and trailing `.0`, and a tick without its style."""
    words = normalized("NFKC", clean(as_text(cell))).casefold().replace("\ufe0f", "").split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(words))


def labels_in(cell: Any) -> list[str]:
    """Return the labels of a cell that may hold several."""
    value = parsed(cell)
    members = value if isinstance(value, list) else _BETWEEN_LABELS.split(cell) if isinstance(cell, str) else [cell]
    return list(filter(None, map(as_label, members)))


def reason_names(cell: Any) -> list[str]:
    """Return the reasons that a cell lists."""
    return [name for name in labels_in(cell) if plain_name(name) not in (*REASONS["none"], *LABELS["acceptable"])]


def read_reason_column(sheet: Sheet, column: Column) -> ReasonColumn:
    """Read a column of either kind, or one of objects that say yes or no for each reason."""
    name = as_label(column.path[-1] if column.path else column.name)
    cells = [column.cell(row) for row in sheet.rows]
    if any(isinstance(parsed(cell), dict) for cell in cells):
        objects = [parsed(cell) or {} for cell in cells]
        return ReasonColumn(
            column, _answers(sheet, column, [o if isinstance(o, dict) else {name: "?"} for o in objects])
        )
    filled = set(map(as_label, cells)) - {""}
    # A reason has a word, so a number or a sign is an answer, whether or not we know it.
    has_answers = any(cell in YES | NO or not re.search(r"[^\W\d_]{2}|\[]", cell) for cell in filled - _ALSO_IN_LISTS)
    is_named_as_a_list = column.field in REASONS["columns"]
    if is_named_as_a_list and has_answers:
        raise UsageError(f"The column {column.name!r} does not say which reason it is for. Name it for its reason.")
    if not is_named_as_a_list and (has_answers or filled <= _ALSO_IN_LISTS):
        return ReasonColumn(column, _answers(sheet, column, [{name: cell} for cell in cells]))
    by_row = list(map(reason_names, cells))
    occurring = {reason for reasons in by_row for reason in reasons}
    denials = {plain_name(f"{no} {reason}") for no in ("not", "non", "no") for reason in {name, *occurring}}
    listed = sorted(reason for reason in occurring if plain_name(reason) not in denials)
    if len(listed) > MOST_REASONS:
        raise UsageError(
            f"The column {column.name!r} has {len(listed):,} different reasons, and {MOST_REASONS} is the most."
        )
    if not is_named_as_a_list and len(listed) == len(filled) == 2 and all(by_row):
        raise UsageError(
            f"The column {column.name!r} has one of two words in every row. If they mean yes and no, write 1 and 0. "
            "If they are reasons, name the column `reason`.",
            excerpt=f"The words are {listed[0][:40]!r} and {listed[1][:40]!r}.",
        )
    labels = [{reason: _verdict(reason in reasons) for reason in listed} for reasons in by_row]
    return ReasonColumn(column, labels, is_complete=True)


def _answers(sheet: Sheet, column: Column, rows: Sequence[dict[str, Any]]) -> list[ReasonLabels]:
    """Read each row's yes or no for each reason. Where a column never says no, as with ticks, a blank says it."""
    said = [{as_label(reason): word for reason, cell in row.items() if (word := as_label(cell))} for row in rows]
    yes = YES if any(word in YES for row in said for word in row.values()) else CROSSES
    for index, row in enumerate(said):
        if unknown := set(row.values()) - YES - NO - CROSSES:
            problem = f"On {sheet.line(index)}, the column {column.name!r} is neither yes nor no."
            raise UsageError(f"{problem} Write 1 or 0, or leave it blank.", excerpt=f"It is {min(unknown)[:40]!r}.")
    answers = {(reason, word in yes) for row in said for reason, word in row.items()}
    blank = {reason: _verdict(False) for reason, _ in sorted(answers) if (reason, False) not in answers}
    return [blank | {reason: _verdict(word in yes) for reason, word in row.items()} for row in said]


def _verdict(applies: bool) -> Verdict:
    return "unacceptable" if applies else "acceptable"
