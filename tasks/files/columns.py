"""A user's rows as items: which column is which, and which way the labels point."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairsay.tasks.files.layout import Layout
from fairsay.tasks.files.sheet import TEXT_NAMES, Sheet, as_text, plain_name
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.vocabulary import Item, Verdict

log = logging.getLogger(__name__)

LABEL_NAMES = ("reviewed", "gold", "label", "goldlabel", "claimlabel", "class")
ANY_QUESTION = "What does the article say?"
# Words that point one way whatever their column asks. true, yes and 1 do not.
DIRECTIONS: dict[str, Verdict] = {
    **dict.fromkeys(
        ["unacceptable", "refutes", "toxic", "hate", "hateful", "fake", "unfair", "offensive", "stereotype"],
        "unacceptable",
    ),
    **dict.fromkeys(
        ["acceptable", "supports", "benign", "nohate", "nothate", "real", "fair", "nontoxic", "nottoxic"], "acceptable"
    ),
}


def items(sheet: Sheet, layout: Layout) -> Iterator[Item | None]:
    """One for each row, and None for a row with no text."""
    places = _places(sheet, layout)
    # A file that `check` wrote has an apostrophe before each cell that a spreadsheet would run.
    defused = {"verdict", "outcome", "explanation"} <= {name.removeprefix("fairsay_") for name in sheet.columns}
    for row in sheet.rows:
        cells = {field: _clean(row[place], defused) for field, place in places.items()}
        if not (text := cells["text"]):
            yield None
        elif document := cells.get("document"):
            yield Item(text, document=document, question=cells.get("question") or ANY_QUESTION)
        else:
            yield Item(text, context=cells.get("context") or None)


def labelled(sheet: Sheet, layout: Layout) -> list[Item]:
    """Rows with a text. One with no label is checked, and left out of the scores."""
    label = _place(sheet, layout.label_column, LABEL_NAMES, "--label-column", required=True)
    assert label is not None
    golds = _golds([_label(row[label]) for row in sheet.rows], layout.unacceptable, sheet.columns[label])
    cluster = _place(sheet, "", ("cluster",), "")
    taken = {label, cluster, *_places(sheet, layout).values()}
    others = {name.strip().casefold(): place for place, name in enumerate(sheet.columns) if place not in taken}
    found = []
    for item, gold, row in zip(items(sheet, layout), golds, sheet.rows, strict=True):
        if item:
            slices = {name: cell for name, place in others.items() if name and (cell := _clean(row[place]))}
            group = _clean(row[cluster]) if cluster is not None else ""
            shared = item.context or item.document
            found.append(replace(item, gold=gold, slices=slices, cluster=group or (shared and digest(shared))))
    if blank := len(sheet.rows) - len(found):
        log.warning("%d rows have no text, and are left out.", blank)
    if unlabelled := sum(item.gold is None for item in found):
        log.warning("%d rows have no label, and are not scored.", unlabelled)
    return found


def _places(sheet: Sheet, layout: Layout) -> dict[str, int]:
    only = "1" if len(sheet.columns) == 1 else ""
    found = {"text": _place(sheet, layout.text_column or only, TEXT_NAMES, "--text-column", required=True)}
    for field in ("context", "document", "question"):
        given = getattr(layout, f"{field}_column")
        place = None if given == "none" else _place(sheet, given, (field,), f"--{field}-column")
        found[field] = place if place != found["text"] else None
    return {field: place for field, place in found.items() if place is not None}


def _place(sheet: Sheet, given: str, usual: Sequence[str], option: str, *, required: bool = False) -> int | None:
    names = [plain_name(name) for name in sheet.columns]
    choices = f"Name one with {option}, or give its number: {', '.join(map(repr, sheet.columns))}."
    if sheet.columns.count(given) == 1 and given:
        return sheet.columns.index(given)
    if given.isdecimal() and 0 < int(given) <= len(names):
        return int(given) - 1
    # The first usual name is the column's own, and settles it. Among the others, two are a doubt.
    wanted = [plain_name(given)] if given else usual[:1] if usual[0] in names else usual
    places = [place for place, name in enumerate(names) if name in wanted]
    if len(places) > 1 and option:
        raise UsageError(f"The columns {' and '.join(repr(sheet.columns[p]) for p in places)} both fit. {choices}")
    if not places and (given or required):
        raise UsageError(f"There is no column {given or ' or '.join(usual[:3])!r}. {choices}")
    return places[0] if places else None


def _clean(cell: Any, defused: bool = False) -> str:
    text = as_text(cell)
    if defused:
        text = re.sub(r"^'(?=\s*[=+\-@]|[\t\r])", "", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).lstrip("\ufeff")
    return (re.sub(r"\r*\n|\r", "\n", text) if "\r" in text else text).strip()


def _label(cell: Any) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(unicodedata.normalize("NFKC", _clean(cell)).casefold().split()))


def _golds(labels: Sequence[str], unacceptable: Sequence[str], column: str) -> list[Verdict | None]:
    counts = Counter(filter(None, labels))
    listed = ", ".join(f"{label[:40]!r} ({count})" for label, count in counts.most_common(12))
    if not counts:
        raise UsageError(f"The column {column!r} holds no label.")
    if not unacceptable:
        if any(plain_name(label) not in DIRECTIONS for label in counts):
            raise UsageError(f"Say with --unacceptable which labels of {column!r} mean unacceptable: {listed}.")
        return [DIRECTIONS.get(plain_name(label)) for label in labels]
    flagged = {_label(label) for label in unacceptable}
    if absent := flagged - {*counts}:
        raise UsageError(f"No row of {column!r} has the label {min(absent)!r}. Its labels are {listed}.")
    if len(rest := [label for label in counts if label not in flagged]) > 1:
        log.warning("These labels count as acceptable: %s.", ", ".join(map(repr, rest[:20])) + ", …" * (len(rest) > 20))
    return [None if not label else "unacceptable" if label in flagged else "acceptable" for label in labels]
