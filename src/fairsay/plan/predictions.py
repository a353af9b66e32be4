"""A file of another system's verdicts as a checker."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.replies import PredictionHead
from fairsay.checkers.strategies.steps import CLASSIFIER, Step
from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import Kind
from fairsay.core.words import counted
from fairsay.models.backends.predictions import SPAN_NAMES, PredictionsFile, keys_of, read_predictions
from fairsay.plan.catalogue import catalogue
from fairsay.plan.corpora import find_corpora
from fairsay.plan.options import RunOptions
from fairsay.store.selection import Selection, read_items

log = logging.getLogger(__name__)


def prediction_checkers(options: RunOptions, kinds: Collection[Kind]) -> list[Checker]:
    """Make the file's checker for each kind of item. Its identity is the file's content, and how that is read."""
    path = Path(options.predictions).resolve()
    if not path.is_file():
        raise UsageError(f"There is no file of predictions at {options.predictions}.")
    file = _read(options)
    for warning in file.warnings:
        log.warning("%s", warning)
    facts: dict[str, Any] = {"backend": "predictions", "predictions": file_sha256(path)}
    if file.flagged:
        facts["unacceptable"] = file.flagged
    if file.spans:
        facts["spans"] = file.spans
    model = Model(options.name or path.stem, ModelSpec(model=f"predictions:{path}"), facts, path.parent)
    checkers = []
    for kind in sorted(kinds):
        fields = ("item_id", "text", "context") if kind == "pair" else ("item_id", "text")
        step = Step(model, CLASSIFIER, kind, tuple((name, f"{{{name}}}") for name in fields))
        checkers.append(Checker(model.name, "predictions", PredictionHead(), step))
    return checkers


def count_matches(options: RunOptions, selections: Sequence[Selection]) -> None:
    """Say how many of the file's rows match no item of the corpora, and how many selected items have no row."""
    path, file = options.predictions, _read(options)
    rows, matched, without_row = file.rows, set(), 0
    for selection in selections:
        selected = read_items(selection)
        if not file.spans and any(item.marked is not None for item in selected.values()):
            log.warning(
                "%s has span labels, but no spans are read from %s, so a flagged text counts as flagged throughout. "
                "If the file has spans, name their column with --spans-column.",
                *(selection.corpus, path),
            )
        for item_id, item in read_items(replace(selection, limit=None)).items():
            keys = rows.keys() & keys_of(item_id, item.text, item.context)
            matched |= keys
            without_row += not keys and item_id in selected
    without_item = sum(len(rows[key]) for key in rows.keys() - matched)
    level = logging.WARNING if without_item or without_row else logging.INFO
    counts = counted(without_item, "row matches", "rows match"), counted(without_row, "item has", "items have")
    log.log(level, "In %s, %s no item, and %s no row.", path, *counts)


def _read(options: RunOptions) -> PredictionsFile:
    """Read the file, with its spans if a corpus has span labels or --spans-column is given."""
    path, layout = options.predictions, options.layout
    corpora = find_corpora(options.corpora or ["sample"], options)
    files = [how for name, how in corpora.items() if name not in catalogue()]
    if not layout.spans_column:
        built_in = [catalogue()[name] for name in corpora if name in catalogue()]
        has_labels = any(how.spans_column for how in files) or any(corpus.has_span_labels for corpus in built_in)
        return read_predictions(path, layout.unacceptable, SPAN_NAMES if has_labels else ())
    if layout not in files:
        file = read_predictions(path, layout.unacceptable, [layout.spans_column, *SPAN_NAMES])
        if file.spans != layout.spans_column:
            raise UsageError(f"{path} has no column {layout.spans_column!r}, which --spans-column names.")
        return file
    # The option names a corpus's labels, and the file of predictions may hold a copy of those.
    file = read_predictions(path, layout.unacceptable, [*SPAN_NAMES, layout.spans_column])
    if file.spans == layout.spans_column:
        file.warnings.append(
            f"The column {file.spans!r} is read as the labels of the corpus, and as the system's spans in {path}. "
            "If the system's spans are in another column, name that one `fairsay_spans`."
        )
    return file
