"""`train`: heads over a model's features, fitted on labels or on another checker's verdicts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairsay.checkers.asking import Asking
from fairsay.checkers.checker import Checker
from fairsay.checkers.decision import ALL
from fairsay.checkers.judge import judge_with_each, run_chain
from fairsay.checkers.judgement import Judgement
from fairsay.checkers.replies import vectors
from fairsay.checkers.strategies.steps import FEATURES
from fairsay.checking.cached import Evaluate, Evaluator
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import FEWEST, UNSUPPORTED, Item, Verdict
from fairsay.core.words import counted
from fairsay.files.layout import Layout
from fairsay.plan.corpora import find_corpora
from fairsay.plan.features import feature_checkers, source_checkers
from fairsay.plan.named import named_checkers
from fairsay.plan.options import RunOptions
from fairsay.plan.thresholds import chosen_thresholds, require_reasons
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import CheckerRecord
from fairsay.store.workspace import Workspace
from fairsay.training import fitting
from fairsay.training.corpora import is_file, read_corpus, read_unlabelled
from fairsay.training.fitting import Example
from fairsay.training.labelled import Corpus, Pool
from fairsay.training.reasons import lessons_of, units_of
from fairsay.training.regression import Floats
from fairsay.training.thresholds import Target

log = logging.getLogger(__name__)


def train(
    options: RunOptions, target: Target, out: Path, teacher: str | None, layer: int | None, evaluate: Evaluate
) -> CheckerFile:
    """Fit a checker on the corpora's training items, and write its file. A `teacher` gives the labels, if named."""
    fitting.require_places(options, out, teacher)
    if options.thresholds and (target.precision is not None or target.false_positive_rate is not None):
        raise UsageError("--threshold sets what --precision or --false-positive-rate would choose. Give one of them.")
    target = replace(target, threshold=chosen_thresholds(options).get(ALL))
    sources = find_corpora(options.corpora, options)
    workspace = Workspace.open(options.workspace)
    checkers = feature_checkers(options, layer, workspace)
    teachers = named_checkers(teacher, options, workspace) if teacher else []

    run = Evaluator(options, evaluate)
    corpora = [
        read_unlabelled(source, options)
        if teacher and is_file(source)
        else read_corpus(source, layout, options, workspace)
        for source, layout in sources.items()
    ]
    pool = Pool.of(_labelled_by(teachers, corpora, run) if teachers else corpora)
    items = [row.item for row in pool.rows]
    if options.reasons or any(item.document or (item.marked is not None) for item in items) or _names_reasons(sources):
        file = _by_reason(pool, checkers, options, target, workspace, run)
    else:
        require_reasons(options, [])
        file = _one_score(pool, checkers, target, run)
    if options.by != "none":
        if file.by not in (None, options.by):
            raise UsageError(f"Labelled spans teach by {file.by}, so leave out --by {options.by}.")
        file = file.model_copy(update={"by": options.by})
    file = (_as_agreement(file, teachers[0].id) if teachers else file).model_copy(update={"name": out.stem})
    file.write(out)
    return file


def _names_reasons(sources: dict[str, Layout]) -> bool:
    return any(layout.reason_columns for layout in sources.values())


def _labelled_by(teachers: list[Checker], corpora: list[Corpus], run: Evaluator) -> list[Corpus]:
    """Replace the labels of the chosen items with the teacher's verdicts, reasons and flagged spans."""
    items = [item for corpus in corpora for item in corpus.chosen]
    if unserved := {item.kind for item in items} - {teacher.kind for teacher in teachers}:
        raise UsageError(f"The teacher is not for {min(unserved)}s, and some of these items are.")
    judgements = iter(run(items, teachers, judge_with_each(teachers, items)))
    relabelled = [[_with_labels_of(next(judgements)[0]["robust"], item) for item in each.chosen] for each in corpora]
    return [Corpus(corpus.source, chosen, chosen) for corpus, chosen in zip(corpora, relabelled, strict=True)]


def _with_labels_of(judgement: Judgement, item: Item) -> Item:
    margins = judgement.margins or {}
    reasons: dict[str, Verdict] = {
        reason: "unacceptable" if past > 0 else "acceptable" for reason, past in margins.items()
    }
    marked = judgement.marks if item.document else None
    return replace(item, gold=judgement.verdict, reason_labels=reasons or None, marked=marked, sentence_labels=None)


def _one_score(pool: Pool, checkers: list[Checker], target: Target, run: Evaluator) -> CheckerFile:
    items = [row.item for row in pool.rows]
    for label in ("acceptable", "unacceptable"):
        if (count := sum(item.gold == label for item in items)) < FEWEST:
            found = counted(count, "is", "are")
            raise UsageError(f"A fit needs at least {FEWEST} items of each label, but {found} {label}.")
    features: Sequence[fitting.Features | None]
    if checkers[0].chain[-1].stage == FEATURES:
        features = _vectors([(next(c for c in checkers if c.kind == item.kind), item) for item in items], run)
    elif len({item.kind for item in items}) == 1:
        checkers = [checker for checker in checkers if checker.kind == items[0].kind]
        features = _signals(items, checkers, run)
    else:
        raise UsageError("A head over an endpoint's logprobs takes claims or pairs, but these items are of both kinds.")
    return fitting.one_score_file(pool, features, target, list(map(CheckerRecord.of, checkers)), with_curves=True)


def _by_reason(
    pool: Pool, checkers: list[Checker], options: RunOptions, target: Target, workspace: Workspace, run: Evaluator
) -> CheckerFile:
    examples, checkers = reason_examples(pool, checkers, options, workspace, run)
    records = list(map(CheckerRecord.of, checkers))
    file = fitting.by_reason_file(pool, examples, target, chosen_thresholds(options), records)
    return file.model_copy(update=units_of(pool))


def reason_examples(
    pool: Pool, checkers: list[Checker], options: RunOptions, workspace: Workspace, run: Evaluator
) -> tuple[dict[str, list[Example]], list[Checker]]:
    """Return the examples of each reason, and the checkers that give their features."""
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
    found = iter(_vectors(wanted, run))
    examples = {
        reason: [Example(row, vector, label) for row, label in taught if (vector := next(found)) is not None]
        for reason, taught in lessons.items()
    }
    if lost := len(wanted) - sum(map(len, examples.values())):
        log.warning("The fit leaves out %s for whose text the model gave no features.", counted(lost, "label"))
    return examples, checkers


def _vectors(wanted: Sequence[tuple[Checker, Item]], run: Evaluator) -> list[Floats | None]:
    """Return the features that each checker gives its item, or None where it gives none."""
    checkers = {checker.id: checker for checker, _ in wanted}
    items = {name: {id(item): item for checker, item in wanted if checker.id == name} for name in checkers}

    def features() -> Asking[dict[tuple[str, int], Floats]]:
        found = {}
        for name, checker in checkers.items():
            traces = yield from run_chain(checker, list(items[name].values()), {})
            for key, [trace] in zip(items[name], traces, strict=True):
                if trace["outcome"] == "answered":
                    found[name, key] = vectors.decode(trace["replies"][-1])
        return found

    found = run(list({id(item): item for _, item in wanted}.values()), list(checkers.values()), features())
    return [found.get((checker.id, id(item))) for checker, item in wanted]


def _signals(items: Sequence[Item], checkers: list[Checker], run: Evaluator) -> list[dict[str, float] | None]:
    answers = run(items, checkers, judge_with_each(checkers, items))
    if all(answer["robust"].score is None for of_item in answers for answer in of_item):
        log.warning("%s gives no logprobs, so the only features are its two answers.", checkers[0].model)
    return [fitting.signals_of([checker.id for checker in checkers], of_item) for of_item in answers]


def _as_agreement(file: CheckerFile, teacher_id: str) -> CheckerFile:
    """Rename the figures, since a teacher can be wrong, and so no figure against its verdicts is an accuracy."""
    figures = [row | {"figure": row["figure"].replace("accuracy", "agreement")} for row in file.cross_validated]
    fitted_on = file.fitted_on | {"teacher": teacher_id, "labels": "model-labelled"}
    return file.model_copy(update={"cross_validated": figures, "fitted_on": fitted_on})
