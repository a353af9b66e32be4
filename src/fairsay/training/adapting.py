"""Moving a checker's heads from their present weights, as far as a few labels warrant. It needs only arrays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from fairsay.checkers.decision import ALL
from fairsay.checkers.heads.fitted import LinearHead
from fairsay.checkers.judgement import log_odds
from fairsay.core.vocabulary import FALSE, FEWEST, UNSUPPORTED, Item
from fairsay.training import harmless, intervals
from fairsay.training.reasons import own_labels
from fairsay.training.regression import Examples, Flags, Floats
from fairsay.training.validation import FOLDS, Figure

Heads = dict[str, LinearHead]  # By reason.


class Spread(NamedTuple):
    """How far the labels are expected to move a head: the standard deviations of a prior, in log-odds."""

    trust: float  # Of the factor on its present log-odds, which starts at 1.
    shift: float  # Of a change for all texts alike.
    features: float  # Of the change for a usual text, by its features.


SPREAD = Spread(0.1, 0.25, 1.4)
NEW_SPREAD = Spread(0, 3.0, 2.0)
NEW_BAND = (0.4, 0.6)
MOST_INSISTED = 15  # Among more rows some labels are mistaken, and obeying every one costs accuracy.
LEAST_MARGIN = 0.5  # A correction ends up this far on its side, as scores vary a little with the batch.
STEADINESS = 1000  # How much a correction minds moving the usual texts, against the size of its change.
RIDGE = 1e-3


class Row(NamedTuple):
    """A labelled text, with a row of features for each sentence or window that is scored."""

    item: Item
    cluster: str
    alone: Floats | None
    with_source: Floats | None = None

    def features(self, reason: str) -> Floats | None:
        """Return what a reason's head reads of it. With a source, `unsupported` takes the place of `false`."""
        if reason == UNSUPPORTED:
            return self.with_source
        return None if reason == FALSE and self.item.document else self.alone


Taught = list[tuple[Row, bool]]  # Rows, and whether a reason applies to each.


class Usual(NamedTuple):
    """The features of texts that fairsay ships. They show where a head's features usually lie."""

    alone: Floats
    with_source: Floats
    harmless: Floats  # Of sentences that name groups.


def margins(heads: Heads, row: Row) -> dict[str, float]:
    """Return how far a text's worst part is past each reason's threshold, in log-odds."""
    found = {reason: row.features(reason) for reason in heads}
    return {reason: float(_past(heads[reason], parts).max()) for reason, parts in found.items() if parts is not None}


def lessons(heads: Heads, rows: Sequence[Row]) -> dict[str, Taught]:
    """Return the rows that teach each reason that moves: one that a row names, or that flags an acceptable row."""
    present = [margins(heads, row) for row in rows]
    stated = [_stated(row.item, found) for row, found in zip(rows, present, strict=True)]
    moving = [reason for labels in stated for reason in labels]
    for labels, found in zip(stated, present, strict=True):
        moving += [] if labels else [reason for reason, margin in found.items() if margin > 0]
    by_reason = {}
    for reason in dict.fromkeys(moving):
        taught = [
            (row, labels.get(reason, False))
            for row, labels in zip(rows, stated, strict=True)
            if (reason in labels or not labels) and row.features(reason) is not None
        ]
        if taught and (reason in heads or any(is_fault for _, is_fault in taught)):
            by_reason[reason] = taught
    return by_reason


def adapted(heads: Heads, rows: Sequence[Row], usual: Usual) -> Heads:
    """Fit the reasons that the rows teach. The others stay as they are. Among few rows, every correction holds."""
    insists, by_reason = len(rows) <= MOST_INSISTED, lessons(heads, rows)
    return heads | {
        reason: _fitted(reason, heads.get(reason), by_reason[reason], usual, insists) for reason in by_reason
    }


def count_wrong(heads: Heads, rows: Sequence[Row]) -> int:
    """Count the rows whose verdict is not their label."""
    return int((_flags(heads, rows) != [row.item.gold == "unacceptable" for row in rows]).sum())


def before_and_after(heads: Heads, final: Heads, rows: Sequence[Row], usual: Usual) -> tuple[list[Figure], bool]:
    """Compare the verdicts of the present heads with those of adapted ones, and say if those rows were held out."""
    labels, clusters = (
        np.array([row.item.gold == "unacceptable" for row in rows]),
        np.array([row.cluster for row in rows]),
    )
    table = Examples(labels[:, None] * 1.0, labels, clusters, clusters, labels)
    before, after = _flags(heads, rows), _flags(final, rows)
    shares = {"right on its own labels": np.ones_like(labels)}
    if is_held_out := table.fewest_of_a_label >= FEWEST:
        shares = {"accuracy": np.ones_like(labels), "recall": labels, "acceptable texts passed": ~labels}
        for seen, unseen in table.folds(FOLDS):
            after[unseen] = _flags(adapted(heads, [rows[at] for at in seen], usual), [rows[at] for at in unseen])
    figures = [
        {"figure": f"{name}, {when}", **intervals.share((flags == labels) & among, among, clusters)}
        for name, among in shares.items()
        for when, flags in {"before": before, "after": after}.items()
    ]
    return figures, is_held_out


def _stated(item: Item, present: Mapping[str, float]) -> dict[str, bool]:
    """Tell for each reason that an item names whether it applies. An unnamed fault is put down to the likeliest."""
    is_fault = item.gold == "unacceptable"
    if ALL in present:
        return {ALL: is_fault}
    names_fault = "unacceptable" in (item.reason_labels or {}).values()
    if is_fault and not names_fault and present and not (item.document and UNSUPPORTED not in present):
        return {max(present, key=present.__getitem__): True}
    return {reason: label == "unacceptable" for reason, label in own_labels(item).items()}


def _flags(heads: Heads, rows: Sequence[Row]) -> Flags:
    """Give each row its verdict. One that is acceptable only for some reasons is judged by those."""
    flags = []
    for row in rows:
        found = margins(heads, row)
        counted = (row.item.gold == "acceptable" and _stated(row.item, found)) or found
        flags.append(any(found.get(reason, 0) > 0 for reason in counted))
    return np.array(flags)


def _past(head: LinearHead, features: Floats) -> Floats:
    return features @ head.vector + head.intercept - log_odds(head.threshold)


def _fitted(reason: str, head: LinearHead | None, taught: Taught, usual: Usual, insists: bool) -> LinearHead:
    """Fit one reason. Every part of an acceptable text is an example, and of a faulty one the worst part."""
    reference = usual.with_source if reason == UNSUPPORTED else usual.alone
    start = head or LinearHead(intercept=0, weights=(0,) * reference.shape[1], threshold=0.5, review_between=NEW_BAND)
    examples: list[tuple[Floats, bool, float, bool]] = []  # Features, the label, a weight, and whether it must hold.
    for row, is_fault in taught:
        parts = row.features(reason)
        assert parts is not None
        if is_fault:
            parts = parts[[_past(start, parts).argmax()]] if head else parts.mean(axis=0, keepdims=True)
        examples += [(part, is_fault, 1 / len(parts), insists and row.item.is_correction) for part in parts]
    if head is None and all(is_fault for _, is_fault in taught):  # Usual texts then stand in for the other label.
        examples += [(part, False, 1, False) for part in reference]
    if harmless.is_abuse(reason) and len(usual.harmless):
        examples += [(part, False, len(taught) / 3 / len(usual.harmless), False) for part in usual.harmless]
    features, labels, importance, must_hold = map(np.array, zip(*examples, strict=True))
    centre, deviations = reference.mean(axis=0), reference.std(axis=0)
    scale = 1 / np.sqrt(len(centre)) / (deviations + 0.1 * deviations.mean() + 1e-9)
    scaled, signs, spread = (features - centre) * scale, np.where(labels, 1, -1), SPREAD if head else NEW_SPREAD
    past = _past(start, features)
    design = np.column_stack([past * spread.trust, np.full(len(past), spread.shift), scaled * spread.features])
    change = _likeliest(design, past, signs, importance)
    added = spread.features * change[2:]
    others = np.vstack([(reference - centre) * scale, scaled[~must_hold]])
    added += _insisting(scaled[must_hold], (past + design @ change)[must_hold], signs[must_hold], others)
    trust, line = 1 + spread.trust * change[0], log_odds(start.threshold)
    weights = tuple(float(f"{weight:.7g}") for weight in trust * start.vector + added * scale)
    intercept = trust * (start.intercept - line) + line + spread.shift * change[1] - added * scale @ centre
    return LinearHead.model_validate(start.model_dump() | {"weights": weights, "intercept": intercept})


def _likeliest(design: Floats, past: Floats, signs: Floats, importance: Floats) -> Floats:
    """Fit a logistic regression that adds to the present log-odds, with a standard normal prior on each weight."""

    def loss(change: Floats) -> tuple[float, Floats]:
        right = signs * (past + design @ change)
        gradient = change - (importance * signs * expit(-right)) @ design
        return float(importance @ np.logaddexp(0, -right) + change @ change / 2), gradient

    return np.asarray(minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x)


def _insisting(features: Floats, past: Floats, signs: Floats, others: Floats) -> Floats:
    """Find the change of weights that puts each correction on its side, and moves the other texts the least."""
    shortfall = LEAST_MARGIN - signs * past
    if not (shortfall > 0).any():
        return np.zeros(features.shape[1])
    _, strengths, directions = np.linalg.svd(others, full_matrices=False)
    damping = 1 - 1 / (1 + STEADINESS * strengths**2 / len(others))
    signed = features * signs[:, None]
    quiet = signed - (signed @ directions.T * damping) @ directions
    # This is the dual of the least change. Its ridge lets go of corrections that contradict each other.
    root = np.linalg.cholesky(quiet @ signed.T + RIDGE * np.eye(len(signed)))
    return np.asarray(nnls(root.T, np.linalg.solve(root, shortfall))[0] @ quiet)
