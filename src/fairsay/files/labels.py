"""A user's labels: which way they point, which reasons they give, and which words they mark."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.core.option_names import flag_name
from fairsay.core.vocabulary import Verdict
from fairsay.files.layout import Layout
from fairsay.files.lookup import Column, column_error, find_column, given_column
from fairsay.files.marks import in_cleaned_text, read_marks
from fairsay.files.reason_columns import ReasonLabels, as_label, labels_in, read_reason_column, reason_names
from fairsay.files.shapes import LABELS
from fairsay.files.sheet import PREFIX, Sheet, as_text, plain_name

log = logging.getLogger(__name__)

_VERDICTS: tuple[Verdict, Verdict] = ("acceptable", "unacceptable")
DIRECTIONS: dict[str, Verdict] = {name: verdict for verdict in _VERDICTS for name in LABELS[verdict]}


class Labels:
    """The columns of a sheet that hold labels, and what they say of each row."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self._sheet = sheet
        reasons = [given_column(sheet, name, "--reason-column") for name in layout.reason_columns]
        self._spans = given_column(sheet, layout.spans_column, "--spans-column") if layout.spans_column else None
        self._label = label = _label_column(sheet, layout, [*reasons, *filter(None, [self._spans])])
        self._is_review = bool(label and plain_name(label.name) == "reviewed")
        self._golds = _golds(sheet, label, layout.unacceptable) if label else [None] * len(sheet.rows)
        self._reasons = [read_reason_column(sheet, column) for column in reasons]
        self._sentences = _named(sheet, "sentence_labels")
        self._reviewed_reason = _named(sheet, "reviewed_reason") if self._is_review else None
        self._checkers_reason = sheet.result_column("reason") if self._is_review else None
        self._decision = _prodigy_answer(sheet) if not self._is_review else None
        if self._decision in (label, *reasons):
            self._decision = None
        # A column `reason` stays a slice, which the view `reasons` reads.
        used = [column for column in reasons if plain_name(column.name) != "reason"]
        others = [label, self._spans, self._sentences, self._reviewed_reason, self._decision]
        self.columns = [*used, *filter(None, others)]

    def of_row(self, index: int, given: str, turn: int | None) -> dict[str, Any]:
        """Return the fields of an `Item` that hold a row's labels. `given` is its text as the file has it."""
        row, gold = self._sheet.rows[index], self._golds[index]
        if self._decision and (decision := as_label(self._decision.cell(row))) != "accept":
            # Only a rejected `label` says what the text is. Any other task that is not accepted was set aside.
            label = self._label and plain_name(self._label.name) == "label" and plain_name(self._label.cell(row))
            is_denied = decision == "reject" and label and (gold == "unacceptable" or label in DIRECTIONS)
            return {"gold": _VERDICTS[gold == "acceptable"] if is_denied else None}
        said = {self._label.name: gold} if self._label and gold else {}
        reasons: ReasonLabels = {}
        is_reviewed = self._is_review and gold is not None
        for column, by_row, is_complete in self._reasons:
            reasons |= {name: label for name, label in by_row[index].items() if reasons.get(name) != "unacceptable"}
            is_faulty = "unacceptable" in by_row[index].values()
            if not is_reviewed and (is_faulty or (is_complete and len(self._reasons) == 1)):
                said[column.name] = _VERDICTS[is_faulty]
        if is_reviewed:
            reasons = self._after_review(row, reasons) if gold == "unacceptable" else {}
        marks = read_marks(self._spans_cell(row), given, turn)
        if self._spans and marks is not None:
            said[self._spans.name] = _VERDICTS[bool(marks)]
        if len(set(said.values())) > 1:
            listed = " and ".join(f"{verdict} by the column {name!r}" for name, verdict in said.items())
            raise UsageError(f"the text is {listed}. Correct one of them.")
        return {
            "gold": next(iter(said.values()), "acceptable" if reasons else None),
            "reason_labels": reasons or None,
            "marked": marks and in_cleaned_text(marks, given),
            "sentence_labels": _sentence_labels(self._sentences.cell(row)) if self._sentences else None,
            "is_correction": is_reviewed,
        }

    def _after_review(self, row: Sequence[Any], reasons: ReasonLabels) -> ReasonLabels:
        """Label an unacceptable row with the reviewer's reason, or else the one that it had, or else the checker's."""
        named = reason_names(self._reviewed_reason.cell(row)) if self._reviewed_reason else []
        if not (named or "unacceptable" in reasons.values()) and self._checkers_reason is not None:
            named = reason_names(row[self._checkers_reason])
        return reasons | dict.fromkeys(named, "unacceptable")

    def _spans_cell(self, row: Sequence[Any]) -> Any:
        """In a spreadsheet that `check` wrote, the `spans` of a text that passed are blank."""
        cell = self._spans and self._spans.cell(row)
        if self._spans and not cell and self._sheet.is_checked:
            verdict = self._sheet.result_column("verdict")
            if verdict is not None and row[verdict] == "acceptable" and self._spans.place > verdict:
                return []
        return cell


def has_labels(sheet: Sheet, layout: Layout) -> bool:
    """Tell whether an option speaks of labels, or a column with a usual name for them is filled."""
    options = (layout.label_column, layout.unacceptable, layout.reason_columns, layout.spans_column)
    return any(options) or any(_is_filled(sheet, name) for name in LABELS["columns"])


def own_layout(sheet: Sheet, layout: Layout) -> Layout:
    """For a file of reviews, leave out the column options that are meant for the command's other files."""
    reviewed = _named(sheet, "reviewed")
    if not (reviewed and any(plain_name(reviewed.cell(row)) in _VERDICTS for row in sheet.rows)):
        return layout

    is_download = all(plain_name(name) in LABELS["review"] for name in sheet.columns)

    def applies(option: str, name: str) -> bool:
        if name == "none":
            return True
        if name in ("reason", "spans") and sheet.is_checked and PREFIX + name not in sheet.columns:
            return False  # The column is the checker's, and holds no labels.
        if is_download and (name.isdecimal() or _is_filled(sheet, option.removesuffix("_column"))):
            return False
        return _is_filled(sheet, name)

    given = {option: value for option, value in layout.model_dump(exclude_defaults=True).items() if "_column" in option}
    dropped = [
        option
        for option, value in given.items()
        if not all(applies(option, name) for name in ([value] if isinstance(value, str) else value))
    ]
    if dropped:
        log.info("%s holds reviews, and is read without %s.", sheet.name, ", ".join(map(flag_name, dropped)))
    if "label_column" in given.keys() - dropped and given_column(sheet, layout.label_column, "") != reviewed:
        log.warning("The column `reviewed` of %s is not used, since --label-column names another.", sheet.name)
    return layout.model_copy(update={option: Layout.model_fields[option].default for option in dropped})


def _is_filled(sheet: Sheet, name: str) -> bool:
    with suppress(UsageError):
        column = given_column(sheet, name, "")
        return any(as_text(column.cell(row)).strip() for row in sheet.rows)
    return False


def _named(sheet: Sheet, name: str) -> Column | None:
    return find_column(sheet, "", [plain_name(name)], f"the name {name}")


def _label_column(sheet: Sheet, layout: Layout, others: Sequence[Column]) -> Column | None:
    """With `others`, the columns of reasons and spans, there need be no label column."""
    taken = [plain_name(column.name) for column in others]
    usual = [name for name in LABELS["columns"] if not others or (name not in taken and _is_filled(sheet, name))]
    is_refused = others and layout.label_column == "none"
    label = None if is_refused else find_column(sheet, layout.label_column, usual, "--label-column")
    if not label and not others:
        raise column_error(sheet, "There is no column 'label', 'gold' or the like.", "--label-column")
    if not label and layout.unacceptable:
        log.warning("--unacceptable does not apply to %s, whose labels are its reasons or spans.", sheet.name)
    return label


def _prodigy_answer(sheet: Sheet) -> Column | None:
    """Find the column in which Prodigy says whether a person agreed with the row's label."""
    for place, name in enumerate(sheet.columns):
        if name == "answer" and all(as_label(row[place]) in ("accept", "reject", "ignore", "") for row in sheet.rows):
            return Column(name, place) if any(row[place] for row in sheet.rows) else None
    return None


def _golds(sheet: Sheet, column: Column, unacceptable: Sequence[str]) -> list[Verdict | None]:
    """A row is unacceptable if any of its labels is. In `reviewed`, the two verdicts always mean what they say."""
    cells = [as_text(column.cell(row)) for row in sheet.rows]
    known: dict[str, Verdict] = {}
    # So they do in a column of nothing else, where --unacceptable is for another file of the same command.
    is_plain = {*map(as_label, set(cells))} <= {"", *_VERDICTS} and not {*map(as_label, unacceptable)} & {*_VERDICTS}
    if is_plain or plain_name(column.name) == "reviewed":
        known = {cell: DIRECTIONS[plain_name(cell)] for cell in set(cells) if plain_name(cell) in _VERDICTS}
    others = {cell: labels_in(cell) or [as_label(cell)] for cell in set(cells) - known.keys() if as_label(cell)}
    counts = Counter(label for cell in cells for label in others.get(cell, []))
    if not counts and not known:
        raise UsageError(f"The column {column.name!r} holds no label. Fill it in, or name another with --label-column.")
    flagged = {as_label(label) for label in unacceptable}
    if not flagged:
        if any(plain_name(label) not in DIRECTIONS for label in counts):
            raise UsageError("Say with --unacceptable which labels mean unacceptable.", excerpt=_listed(counts))
        flagged = {label for label in counts if DIRECTIONS[plain_name(label)] == "unacceptable"}
    elif counts and (absent := flagged - {*counts, *map(as_label, [*others, *known])}):
        raise UsageError(f"No row has the label {min(absent)!r}, which --unacceptable names.", excerpt=_listed(counts))
    elif len(rest := Counter({label: count for label, count in counts.items() if label not in flagged})) > 1:
        message = "In %s, %d different labels count as acceptable."
        log.warning(message, sheet.name, len(rest), extra={"excerpt": _listed(rest)})
    known |= {cell: _VERDICTS[bool(flagged & {as_label(cell), *labels})] for cell, labels in others.items()}
    return [known.get(cell) for cell in cells]


def _listed(counts: Counter[str]) -> str:
    listed = ", ".join(f"{label[:40]!r} ({count})" for label, count in counts.most_common(20))
    return f"The labels are {listed}{', …' if len(counts) > 20 else '.'}"


def _sentence_labels(cell: Any) -> dict[str, Verdict] | None:
    """Read an object from a text's sentences to their labels."""
    try:
        labels = json.loads(as_text(cell).strip() or "{}")
        return {clean(text): DIRECTIONS[plain_name(label)] for text, label in labels.items() if label} or None
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise UsageError('`sentence_labels` holds JSON such as {"A sentence.": "unacceptable"}.') from None
