"""Another system's verdicts, from a file, as a backend. A reply is the JSON of an item's verdict, score and marks."""

import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from fairsay.core.backend import OnReply
from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.core.model import Model
from fairsay.core.vocabulary import Mark, Reply, Request, Verdict
from fairsay.core.words import counted
from fairsay.files.header import NoHeaderError
from fairsay.files.labels import DIRECTIONS
from fairsay.files.layout import Layout
from fairsay.files.lookup import Column, find_column
from fairsay.files.marks import read_marks
from fairsay.files.read import read_sheet
from fairsay.files.shapes import TEXT_NAMES
from fairsay.files.sheet import Sheet, as_text, plain_name

Key = tuple[str, ...]  # An item's id, its text, or its text and context.

_VERDICT_NAMES = ("fairsayverdict", "verdict")
_PREDICTION_NAMES = ("prediction", "predicted", "predictedlabel", "pred")  # Read only where there is no `verdict`.
_SCORE_NAMES = ("fairsayscore", "score")
SPAN_NAMES = ("fairsay_spans", "spans")


class Prediction(NamedTuple):
    """One row's verdict, its probability of `unacceptable`, and the stretches that it flags."""

    verdict: Verdict | None
    score: float | None
    marks: list[Mark] | None = None
    marked_text: str | None = None  # The text whose characters the marks count, if the file has it.


class PredictionsFile(NamedTuple):
    """A file's predictions by item, and how they were read."""

    rows: dict[Key, list[Prediction]]
    flagged: list[str]  # The verdicts that mean unacceptable, if the file's words do not say so themselves.
    warnings: list[str]  # What was assumed, and what looks wrong.
    spans: str  # The name by which the column of spans was found. Empty: none was read.


def read_predictions(path: str, unacceptable: Sequence[str] = (), spans: Sequence[str] = ()) -> PredictionsFile:
    """Read a file's rows by their `item_id` or, in a file with no such column, by their text and any context.

    `unacceptable` names the verdicts that flag an item, for a file whose verdicts do not say so themselves.
    `spans` are the names that the column of spans may have. Without them, only a file that has nothing else has its
    spans read.
    """
    sheet = _sheet(path, spans)
    names = _VERDICT_NAMES, _SCORE_NAMES, ("itemid",), ("context",)
    verdict, score, item_id, context = (find_column(sheet, "", usual, "another name") for usual in names)
    verdict = verdict or find_column(sheet, "", _PREDICTION_NAMES, "the name `verdict`")
    spans_name, spans_column = _spans_column(sheet, spans or (() if verdict or score else SPAN_NAMES))
    identifier = item_id or find_column(sheet, "", TEXT_NAMES, "the name `text`")
    if identifier is None or not (verdict or score or spans_column):
        raise _columns_error(path)
    text = find_column(sheet, "", TEXT_NAMES[:1], "another name") if item_id and spans_column else identifier
    texts = [(as_text(text.cell(row)) or None) if text and spans_column else None for row in sheet.rows]
    marks = [_marks(spans_column, sheet, index, given, path) for index, given in enumerate(texts)]
    scores = [_score(score and score.cell(row), path, sheet.line(index)) for index, row in enumerate(sheet.rows)]
    flagged: list[str] = []
    if verdict:
        verdicts, flagged, warnings = _verdicts(path, sheet, verdict, unacceptable)
        warnings += _disagreement(path, verdicts, scores)
    elif spans_column:
        verdicts = [None if each is None else "unacceptable" if each else "acceptable" for each in marks]
        warnings = _disagreement(path, verdicts, scores)
        if blank := marks.count(None):
            warnings.append(
                f"Blank spans leave {counted(blank, 'row')} of {path} with no verdict. For no spans, write []."
            )
    else:
        verdicts = [None if each is None else "unacceptable" if each > 0.5 else "acceptable" for each in scores]
        warnings = [
            f"{path} has no column `verdict`, so `score` is read as the probability of unacceptable, and an item is "
            "flagged above 0.5. If another column holds the verdicts, name it `verdict`."
        ]
    found: dict[Key, list[Prediction]] = {}
    for row, prediction in zip(sheet.rows, map(Prediction, verdicts, scores, marks, texts), strict=True):
        cells = [identifier.cell(row), context.cell(row) if context and not item_id else None]
        found.setdefault(tuple(filter(None, map(_plain, cells))), []).append(prediction)
    return PredictionsFile(found, flagged, warnings, spans_name)


def keys_of(item_id: str, text: str, context: str | None) -> list[Key]:
    """List the keys under which an item's row may stand, the most exact first."""
    return [(item_id,), *([(_plain(text), _plain(context))] if context else []), (_plain(text),)]


class Predictions:
    """A backend that looks each item up. One with no row is `empty`, and one whose rows disagree is `inconclusive`."""

    def __init__(self, model: Model) -> None:
        path = Path(model.spec.target)
        if not path.is_file() or file_sha256(path) != model.facts["predictions"]:
            raise UsageError(f"{path} no longer holds the predictions of {model.name}.")
        spans = [model.facts["spans"]] if "spans" in model.facts else []
        self._rows = read_predictions(str(path), model.facts.get("unacceptable", ()), spans).rows

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record each item's prediction."""
        for request in requests:
            item = {message["role"]: message["content"] for message in request.messages}
            keys = keys_of(item["item_id"], item["text"], item.get("context"))
            rows = next((self._rows[key] for key in keys if key in self._rows), [])
            record(request, _reply(rows, item["text"]) if rows else Reply("empty"))

    def close(self) -> None:
        """There is nothing to free."""


def _reply(rows: Sequence[Prediction], text: str) -> Reply:
    """Answer for an item with this text, from its rows."""
    first = rows[0]
    if any(row.marks and row.marked_text and _plain(row.marked_text) != _plain(text) for row in rows):
        return Reply("unparsed", error="The row's spans are of another text than its item's.")
    marks, *others = ([_moved(mark, row.marked_text, text) for mark in row.marks or []] for row in rows)
    if first.verdict is None or any(row.verdict != first.verdict for row in rows) or any(o != marks for o in others):
        return Reply("inconclusive")
    if any(mark["end"] > len(text) for mark in marks):
        return Reply("unparsed", error="One of the row's spans ends after its item's text does.")
    located = {} if first.marks is None else {"marks": marks}
    return Reply("answered", json.dumps({"verdict": first.verdict, "score": first.score} | located))


def _moved(mark: Mark, given: str | None, text: str) -> Mark:
    """Move a mark from a file's copy of a text to the same characters of the text, which may be spaced otherwise."""
    if given is None or given == text:
        return mark

    def visible(whole: str, offset: int) -> int:
        return len(_plain(whole[:offset]).replace(" ", ""))

    offsets = range(len(text) + 1)
    start = bisect_right(offsets, visible(given, mark["start"]), key=lambda offset: visible(text, offset)) - 1
    end = bisect_left(offsets, visible(given, mark["end"]), key=lambda offset: visible(text, offset))
    return Mark(start=min(start, end), end=max(start, end))


def _plain(cell: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", as_text(cell)).split())


def _sheet(path: str, spans: Sequence[str]) -> Sheet:
    """Read a table whose header is the row that names the verdicts, the scores or the spans."""
    for name in ("verdict", "score", "fairsayverdict", "fairsayscore", *_PREDICTION_NAMES, *spans, *SPAN_NAMES):
        with suppress(NoHeaderError):
            return read_sheet(path, Layout(text_column=name))
    raise _columns_error(path)


def _columns_error(path: str) -> UsageError:
    return UsageError(
        f"{path} needs a column named `verdict` or `score`, and one named `item_id` or `text`. A column of spans can "
        "stand for the verdicts, if it is named `spans` or by --spans-column."
    )


def _spans_column(sheet: Sheet, names: Sequence[str]) -> tuple[str, Column | None]:
    """Return the first of these names that the sheet has a column for, and that column."""
    for name in names:
        with suppress(UsageError):
            return name, find_column(sheet, name, [], "--spans-column")
    return "", None


def _marks(column: Column | None, sheet: Sheet, index: int, text: str | None, path: str) -> list[Mark] | None:
    try:
        return read_marks(column.cell(sheet.rows[index]), text) if column else None
    except UsageError as error:
        raise error.prefixed(f"{path}, {sheet.line(index)}: ") from None


def _verdicts(
    path: str, sheet: Sheet, column: Column, unacceptable: Sequence[str]
) -> tuple[list[Verdict | None], list[str], list[str]]:
    """Read the column of verdicts. Also returns `flagged` and `warnings`, as `PredictionsFile` has them."""
    labels = [_label(column.cell(row)) for row in sheet.rows]
    present, named = set(filter(None, labels)), set(map(_label, unacceptable))
    unclear = {label for label in present if plain_name(label) not in DIRECTIONS}
    if not unclear:
        return [DIRECTIONS.get(plain_name(label)) for label in labels], [], []
    # --unacceptable may be meant for the corpus, so only those of its labels count that this file could hold.
    is_binary = present <= {"0", "1"}
    flagged = named & ({"0", "1"} if is_binary else present)
    if flagged:
        reading = f"{_quoted(flagged)} as unacceptable, as --unacceptable says"
    elif is_binary:
        flagged, reading = {"1"}, "'1' as unacceptable and '0' as acceptable. For the reverse, give --unacceptable 0"
    else:
        line = sheet.line(next(index for index, label in enumerate(labels) if label in unclear))
        raise UsageError(
            f"{path}, {line}: the verdict could mean acceptable or unacceptable. Say with --unacceptable which "
            "verdicts mean unacceptable.",
            excerpt=f"The verdicts are {_quoted(present)}.",
        )
    if is_binary and len(flagged) > 1:
        raise UsageError(f"--unacceptable names both 0 and 1, which are the verdicts of {path}. Write them as words.")
    warnings = [f"The verdicts of {path} are read with {reading}."]
    if len(rest := present - flagged - {"unacceptable"}) > 1:
        warnings.append(f"{len(rest)} different verdicts of {path} count as acceptable.")
    meanings: dict[str, Verdict] = {label: "acceptable" if label in rest else "unacceptable" for label in present}
    return [meanings.get(label) for label in labels], sorted(flagged), warnings


def _label(cell: Any) -> str:
    """Return a verdict without its case, spacing and trailing `.0`."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", _plain(cell).casefold())


def _quoted(labels: set[str]) -> str:
    return ", ".join(repr(label[:40]) for label in sorted(labels)[:20])


def _score(cell: Any, path: str, line: str) -> float | None:
    if not as_text(cell).strip():
        return None
    with suppress(ValueError):
        if 0 <= (score := float(as_text(cell))) <= 1:
            return score
    raise UsageError(f"{path}, {line}: a score is the probability of unacceptable, from 0 to 1.")


def _disagreement(path: str, verdicts: Sequence[Verdict | None], scores: Sequence[float | None]) -> list[str]:
    """Warn if the flagged rows score lower than the others, as one of the two columns is then read backwards."""
    flagged, passed = (
        [score for verdict, score in zip(verdicts, scores, strict=True) if verdict == wanted and score is not None]
        for wanted in ("unacceptable", "acceptable")
    )
    if not flagged or not passed or fmean(flagged) >= fmean(passed):
        return []
    return [
        f"In {path}, the unacceptable rows score lower than the acceptable ones. `score` is read as the probability "
        "of unacceptable, so check which way the verdicts and the scores point."
    ]


load = Predictions
