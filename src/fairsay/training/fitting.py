"""From labelled items and their features to a checker's file. `train` and `calibrate` both end here."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairsay.checkers.heads.fitted import LinearHead, panel_signals
from fairsay.checkers.judgement import ByParser
from fairsay.checkers.strategies.steps import FEATURES
from fairsay.core.errors import UsageError
from fairsay.core.model import without_address
from fairsay.core.vocabulary import FEWEST, Verdict
from fairsay.core.words import counted
from fairsay.files.export import check_target
from fairsay.models import hub
from fairsay.plan.options import RunOptions
from fairsay.store.checker_file import ByReasonFile, CheckerFile, OneScoreFile
from fairsay.store.checker_folder import MANIFEST, FineTuned, read_manifest
from fairsay.store.checker_records import CheckerRecord
from fairsay.training.harmless import is_abuse
from fairsay.training.labelled import Labelled, Pool
from fairsay.training.regression import Examples, Floats, fit_features, fit_signals
from fairsay.training.thresholds import Line, Target
from fairsay.training.validation import FOLDS, Figure, S, Validation

log = logging.getLogger(__name__)

FOR_SIGNALS = Validation(fit_signals, repeats=5)

Trained = CheckerFile | FineTuned
Features = dict[str, float] | Floats  # A panel's signals by name, or a model's vector.


class Example(NamedTuple):
    """An item with its features, and its label for the head that is being fitted."""

    row: Labelled
    features: Features
    label: Verdict | None


class Fit(NamedTuple):
    """One head's weights, threshold and band for review, and its cross-validated figures."""

    parameters: dict[str, Any]
    figures: list[Figure]
    other_thresholds: list[dict[str, Any]]


def require_places(options: RunOptions, out: Path, *checkers: str | None, is_folder: bool = False) -> None:
    """Refuse a fit with no corpus, or with an output that cannot be written or holds something else."""
    if not options.corpora:
        raise UsageError("Name the labelled items to fit on with --corpus.")
    inputs = [Path(name) for name in [*options.corpora, *options.checkers, *checkers] if name]
    if is_folder and (out.is_file() or out.suffix.lower() == ".json"):
        raise UsageError(
            f"For a fine-tuned encoder, `train` writes a folder, and {out} names a file. Name a folder with --out."
        )
    check_target(
        out / MANIFEST if is_folder and out.is_dir() else out, [*inputs, *(path / MANIFEST for path in inputs)]
    )
    with suppress(UsageError):
        if is_folder:
            if not any(out.glob("[!.]*")) or isinstance(read_manifest(out), FineTuned):
                return
        elif not (out.is_file() and out.stat().st_size) or CheckerFile.read(out):
            return
    kind = "folder from --fine-tune" if is_folder else "file"
    raise UsageError(f"{out} exists, and is no checker's {kind}. Name another with --out, or delete it.")


def signals_of(member_ids: Sequence[str], members: Sequence[ByParser]) -> dict[str, float] | None:
    """Return the signals of an item that a panel would answer: no member's call failed, and one has a verdict."""
    judged = [member["robust"] for member in members]
    is_answered = all(each.outcome != "error" for each in judged) and any(each.verdict for each in judged)
    return panel_signals(member_ids, members) if is_answered else None


def one_score_file(
    pool: Pool, features: Sequence[Features | None], target: Target, checkers: Sequence[CheckerRecord], **how: Any
) -> OneScoreFile:
    """Fit a panel or a head on the pool's rows, given the features of each. `how` is passed on to `fit`."""
    pairs = zip(pool.rows, features, strict=True)
    examples = [Example(row, found, row.item.gold) for row, found in pairs if found is not None]
    pool.keep((found is not None for found in features), "got no verdict or no features from the model")
    fitted = fit(examples, target, **how)
    return OneScoreFile(
        head="panel" if isinstance(fitted.parameters["weights"], dict) else "fitted",
        cross_validated=fitted.figures,
        other_thresholds=fitted.other_thresholds,
        **fitted.parameters,
        **about(pool, pool.rows, target, checkers),
    )


def by_reason_file(
    pool: Pool,
    examples: Mapping[str, Sequence[Example]],
    mentions: Sequence[Floats],
    target: Target,
    thresholds: Mapping[str, float],
    checkers: Sequence[CheckerRecord],
) -> ByReasonFile:
    """Fit a head for each reason, on the examples that are labelled for it."""
    fits, targets = {}, target.by_reason(examples, thresholds)
    for reason, of_reason in examples.items():
        log.info("Fitting %s on %s items.", reason, f"{len(of_reason):,}")
        try:
            fits[reason] = fit(
                of_reason,
                targets[reason],
                with_curves=True,
                name=f"The head for {reason}",
                mentions=mentions if is_abuse(reason) else [],
            )
        except UsageError as error:
            raise error.prefixed(f"Cannot fit the reason {reason}. ") from None

    def by_reason(rows: Callable[[Fit], list[Figure]]) -> list[Figure]:
        return [{"reason": reason} | row for reason, fitted in fits.items() for row in rows(fitted)]

    described = about(pool, [example.row for of_reason in examples.values() for example in of_reason], target, checkers)
    described["fitted_on"]["by_reason"] = {reason: len(of_reason) for reason, of_reason in examples.items()}
    return ByReasonFile(
        reasons={reason: LinearHead(**fitted.parameters) for reason, fitted in fits.items()},
        cross_validated=by_reason(lambda fitted: fitted.figures),
        other_thresholds=by_reason(lambda fitted: fitted.other_thresholds),
        **described,
    )


def fit(
    examples: Sequence[Example],
    target: Target,
    *,
    with_curves: bool = False,
    name: str = "This checker",
    mentions: Sequence[Floats] = (),
) -> Fit:
    """Fit one head and cross-validate it.

    `with_curves` adds the learning curve, and the accuracy on each corpus when it is left out. `mentions` are the
    features of harmless sentences that name groups, which every fit learns from and no figure counts.
    """
    signals = sorted({key for example in examples if isinstance(example.features, dict) for key in example.features})
    table = as_table(examples, signals)
    # A fit of features is not repeated, as it holds a cross-validation of its own.
    validation = FOR_SIGNALS if signals else Validation(partial(fit_features, harmless=mentions), repeats=1)
    regression, cut, figures, other_thresholds = validated(table, validation, target, name)
    if with_curves:
        with_all = figures[0] | {"figure": f"accuracy with {round(len(table) * (1 - 1 / FOLDS)):,} labels"}
        figures += [*validation.learning_curve(table, target), with_all, *validation.left_out(table, target)]
    weights = regression.weights.tolist()
    parameters = {
        "intercept": regression.intercept,
        "weights": dict(zip(signals, weights, strict=True)) if signals else [float(f"{w:.7g}") for w in weights],
        "threshold": cut.threshold,
        "review_between": cut.review_between,
    }
    return Fit(parameters, figures, other_thresholds)


def validated(
    table: Examples, validation: Validation[S], target: Target, name: str = "This checker"
) -> tuple[S, Line, list[Figure], list[dict[str, float]]]:
    """Fit on all examples, and draw the line. Also return the cross-validated figures, and some other thresholds."""
    if table.fewest_of_a_label < FEWEST:
        raise UsageError(
            f"A fit needs at least {FEWEST} answered items of each label, but one label has {table.fewest_of_a_label}. "
            "Items that share a context, a document or a cluster count once. Label more items, or give --split all."
        )
    regression = validation.learner(table)
    cut = Line.choose(regression.fair_log_odds, table.labels, target)
    if cut.threshold == 1:
        raise UsageError("No threshold meets that target on these items. Relax the target, or add checkers or labels.")
    figures, other_thresholds = validation.figures(table, target, regression.fair_log_odds)
    if (auc := figures[-1])["share_low"] <= 0.5:
        log.warning("%s may be no better than chance: its AUC is %.2f. Do not rely on it.", name, auc["share"])
    return regression, cut, figures, other_thresholds


def as_table(examples: Sequence[Example], signals: Sequence[str] = ()) -> Examples:
    """Lay the examples out as arrays, with a column for each signal or for each place in the vector."""

    def row(features: Features) -> Any:
        return [features.get(name, 0.0) for name in signals] if isinstance(features, dict) else features

    return Examples(
        features=np.array([row(example.features) for example in examples]),
        labels=np.array([example.label == "unacceptable" for example in examples], dtype=bool),
        clusters=np.array([example.row.item.cluster or example.row.key for example in examples]),
        corpora=np.array([example.row.corpus for example in examples]),
        is_built_in=np.array([example.row.is_built_in for example in examples], dtype=bool),
    )


def summary(file: Trained) -> str:
    """Say how many rows a fit used, and why it left any out."""
    of_fit, rows = file.fitted_on, counted(file.fitted_on["n"], "row")
    if of_fit.get("labels") == "none":
        return f"The {of_fit['n']:,} texts have no labels, so only the band for review has changed."
    if "changed" in of_fit:
        changed = ", ".join(reason or "the score" for reason in of_fit["changed"]) or "nothing, as none is flagged"
        few = f"They are too few to hold any out, which takes {FEWEST} of each label, so no figure is of new texts."
        how = "The figures are cross-validated." if of_fit["is_held_out"] else few
        wrong = f"It still disagrees with {of_fit['wrong']:,} of them. " if of_fit["wrong"] else ""
        return f"Learnt from {rows}, which changed {changed}. {wrong}{how} {left_out(of_fit)}"
    if held_out := of_fit.get("held_out"):
        return f"Of {rows}, {held_out:,} were held out for the thresholds and figures. {left_out(of_fit)}"
    return f"Fitted and cross-validated on {rows}. {left_out(of_fit)}"


def left_out(fitted_on: Mapping[str, Any]) -> str:
    """Say why a fit left any rows out."""
    causes = [f"Rows that {cause}: {count:,} left out." for cause, count in fitted_on["left_out"].items()]
    return " ".join(causes) or "No row was left out."


def about(pool: Pool, fitted: Sequence[Labelled], target: Target, checkers: Sequence[CheckerRecord]) -> dict[str, Any]:
    """Return the part of a checker's file that says what it was fitted on."""
    shared = (
        checker.shareable().with_steps(lambda step: {"facts": without_address(step.facts)}) for checker in checkers
    )
    features = [step.stand_in().spec for step in checkers[0].steps if step.stage == FEATURES]
    return {
        "model_files": hub.file_hashes(features[0]) if features else {},
        "fitted_on": pool.described() | vars(target),
        "checkers": [checker.as_row() for checker in shared],
        "fitted_items": sorted({row.key for row in [*pool.rows, *fitted]}),
    }
