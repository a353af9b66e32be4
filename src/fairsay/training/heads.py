"""Fitting heads from nothing, over the features or the logprobs that a model gives for labelled items."""

import logging
from collections.abc import Iterable, Sequence

from fairsay.checkers.checker import Checker
from fairsay.checkers.judge import judge_with_each
from fairsay.checkers.strategies.steps import FEATURES
from fairsay.checking.cached import Evaluator
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import UNSUPPORTED, Item
from fairsay.core.words import counted
from fairsay.plan.features import source_checkers
from fairsay.plan.options import RunOptions
from fairsay.plan.thresholds import chosen_thresholds, require_reasons
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from fairsay.training import fitting, harmless
from fairsay.training.features import vectors_of
from fairsay.training.fitting import Example
from fairsay.training.labelled import Pool
from fairsay.training.reasons import lessons_of, own_labels, units_of
from fairsay.training.regression import Floats
from fairsay.training.thresholds import Target

log = logging.getLogger(__name__)


def one_score(pool: Pool, checkers: list[Checker], target: Target, run: Evaluator) -> CheckerFile:
    """Fit one head on whether each item is acceptable."""
    items = [row.item for row in pool.rows]
    features: Sequence[fitting.Features | None]
    mentions: list[Floats] = []
    if checkers[0].chain[-1].stage == FEATURES:
        faults = {reason for item in items if item.gold == "unacceptable" for reason in own_labels(item)}
        wanted = [(next(c for c in checkers if c.kind == item.kind), item) for item in items]
        features, mentions = _with_harmless(wanted, checkers[0], faults, run)
    elif len({item.kind for item in items}) == 1:
        checkers = [checker for checker in checkers if checker.kind == items[0].kind]
        features = _signals(items, checkers, run)
    else:
        raise UsageError("A head over an endpoint's logprobs takes claims or pairs, but these items are of both kinds.")
    records = list(map(CheckerRecord.of, checkers))
    return fitting.one_score_file(pool, features, target, records, with_curves=True, mentions=mentions)


def by_reason(
    pool: Pool, checkers: list[Checker], options: RunOptions, target: Target, workspace: Workspace, run: Evaluator
) -> CheckerFile:
    """Fit a head for each reason that the items teach."""
    examples, mentions, checkers = _reason_examples(pool, checkers, options, workspace, run)
    records = list(map(CheckerRecord.of, checkers))
    file = fitting.by_reason_file(pool, examples, mentions, target, chosen_thresholds(options), records)
    return file.model_copy(update={"whole_answers": units_of(pool)["whole_answers"]})


def _reason_examples(
    pool: Pool, checkers: list[Checker], options: RunOptions, workspace: Workspace, run: Evaluator
) -> tuple[dict[str, list[Example]], list[Floats], list[Checker]]:
    """Return the examples of each reason, any harmless ones, and the checkers that give their features."""
    if checkers[0].chain[-1].stage != FEATURES:
        raise UsageError(f"Heads for reasons and for sources need an hf: model, which {checkers[0].model} is not.")
    lessons = lessons_of(pool)
    require_reasons(options, list(lessons))
    readers = {checker.kind: checker for checker in checkers}
    if any(row.item.document for row in pool.rows):
        readers["document"], support = source_checkers(checkers[0], options, workspace)
        checkers = [*readers.values(), support]
    wanted = [
        (checkers[-1] if reason == UNSUPPORTED else readers[row.item.kind], row.item)
        for reason, taught in lessons.items()
        for row, _ in taught
    ]
    vectors, mentions = _with_harmless(wanted, readers["claim"], lessons, run)
    found = iter(vectors)
    examples = {
        reason: [Example(row, vector, label) for row, label in taught if (vector := next(found)) is not None]
        for reason, taught in lessons.items()
    }
    if lost := len(wanted) - sum(map(len, examples.values())):
        log.warning("The fit leaves out %s for whose text the model gave no features.", counted(lost, "label"))
    return examples, mentions, checkers


def _with_harmless(
    wanted: Sequence[tuple[Checker, Item]], of_claims: Checker, reasons: Iterable[str], run: Evaluator
) -> tuple[list[Floats | None], list[Floats]]:
    """Return the wanted features and, if a reason is hate or abuse, those of harmless sentences that name groups."""
    mentions = harmless.examples() if any(map(harmless.is_abuse, reasons)) else []
    found = vectors_of([*wanted, *((of_claims, item) for item in mentions)], run)
    return found[: len(wanted)], [vector for vector in found[len(wanted) :] if vector is not None]


def _signals(items: Sequence[Item], checkers: list[Checker], run: Evaluator) -> list[dict[str, float] | None]:
    answers = run(items, checkers, judge_with_each(checkers, items))
    if all(answer["robust"].score is None for of_item in answers for answer in of_item):
        log.warning("%s gives no logprobs, so the only features are its two answers.", checkers[0].model)
    return [fitting.signals_of([checker.id for checker in checkers], of_item) for of_item in answers]
