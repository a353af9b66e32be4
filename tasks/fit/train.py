"""`train`: heads over a model's features, fitted on labels or on another checker's verdicts."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fairsay.tasks.check.cached import Evaluate, Judging
from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.checkers.checker_file import CheckerFile
from fairsay.tasks.checkers.judgement import Judgement
from fairsay.tasks.checkers.records import CheckerRecord
from fairsay.tasks.checkers.seen import item_key
from fairsay.tasks.core.errors import UsageError
from fairsay.tasks.core.hashing import digest
from fairsay.tasks.core.vocabulary import FEWEST, UNSUPPORTED, Item, Verdict
from fairsay.tasks.core.words import counted
from fairsay.tasks.files import columns
from fairsay.tasks.files.layout import Layout, NamedCorpus
from fairsay.tasks.files.read import read_sheet
from fairsay.tasks.fit import fitting
from fairsay.tasks.fit.fitting import Example
from fairsay.tasks.fit.labelled import Corpus, Pool, is_file, read_file
from fairsay.tasks.fit.reasons import lessons_of, units_of
from fairsay.tasks.fit.regression import Floats
from fairsay.tasks.fit.thresholds import Target
from fairsay.tasks.ingest import splits, stage
from fairsay.tasks.ingest.catalogue import catalogue
from fairsay.tasks.ingest.sources import data_folder
from fairsay.tasks.judge.chains import Ask, run_chain
from fairsay.tasks.judge.judge import Judged, judge
from fairsay.tasks.plan.corpora import find_corpora
from fairsay.tasks.plan.features import feature_checkers, source_checkers
from fairsay.tasks.plan.named import named_checkers
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.thresholds import chosen_thresholds, require_reasons
from fairsay.tasks.replies import vectors
from fairsay.tasks.store.workspace import Workspace
from fairsay.tasks.strategies.steps import FEATURES

log = logging.getLogger(__name__)

Run = Callable[[Sequence[Item], Sequence[Checker], Callable[[Ask], object]], object]  # Items, checkers and the work.


def train(
    options: RunOptions, target: Target, out: Path, teacher: str | None, layer: int | None, evaluate: Evaluate
) -> CheckerFile:
    """Fit a checker on the corpora's training items, and write its file. A `teacher` gives the labels, if named."""
    fitting.require_places(options, out, teacher)
    if options.thresholds and (target.precision is not None or target.false_positive_rate is not None):
        raise UsageError("--threshold sets what --precision or --false-positive-rate would choose. Give one of them.")
    target = replace(target, threshold=chosen_thresholds(options).get(""))
    sources = find_corpora(options.corpora, options)
    workspace = Workspace.open(options.workspace)
    checkers = feature_checkers(options, layer, workspace)
    teachers = named_checkers(teacher, options, workspace) if teacher else []

    def run(items: Sequence[Item], asked: Sequence[Checker], work: Callable[[Ask], object]) -> None:
        evaluate(Judging(workspace, options, items, asked, work))

    corpora = [_read(source, layout, options, workspace, bool(teacher)) for source, layout in sources.items()]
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


def _read(source: str, layout: Layout, options: RunOptions, workspace: Workspace, for_teacher: bool) -> Corpus:
    """Read a corpus, and choose its training items unless another split is asked for."""
    split = options.split if "split" in options.model_fields_set else "train"
    if for_teacher and is_file(source, layout) and not isinstance(layout, NamedCorpus):
        items = _unlabelled(source, options)
        return Corpus(source, items, items)
    if is_file(source, layout):
        items = read_file(source, layout)
        return Corpus(source, items, stage.first(splits.of_split(items, split), options.limit))
    if source in catalogue() and catalogue()[source].train is None and "split" not in options.model_fields_set:
        log.warning("%s has no training split, so the fit takes its test items. Scores will leave them out.", source)
        split = "all"
    splits.ingest(workspace, source, data_folder(options.data), layout, split)
    items = list(splits.read_items(splits.select(workspace, source, split, options.limit)).values())
    return Corpus(source, items, items)


def _unlabelled(path: str, options: RunOptions) -> list[Item]:
    """Read the texts of a file for a teacher. A limit takes a seeded sample."""
    if options.split != "all":
        raise UsageError("--split is for labelled items. A teacher labels the whole file, or --limit of its rows.")
    items = [item for item in columns.items(read_sheet(path, options.layout), options.layout) if item]
    items.sort(key=lambda item: item_key(item.text, item.context))
    return [replace(item, cluster=item.context and digest(item.context)) for item in items[: options.limit or None]]


def _labelled_by(teachers: list[Checker], corpora: list[Corpus], run: Run) -> list[Corpus]:
    """Replace the labels of the chosen items with the teacher's verdicts, reasons and flagged spans."""
    items = [item for corpus in corpora for item in corpus.chosen]
    if unserved := {item.kind for item in items} - {teacher.kind for teacher in teachers}:
        raise UsageError(f"The teacher is not for {min(unserved)}s, and some of these items are.")
    taught: dict[int, Item] = {}

    def work(ask: Ask) -> None:
        for teacher in teachers:
            fitting_items = [item for item in items if item.kind == teacher.kind]
            for item, judged in zip(fitting_items, judge(teacher, fitting_items, ask), strict=True):
                taught[id(item)] = _with_labels_of(judged.by_parser["robust"], item)

    run(items, teachers, work)
    relabelled = [[taught[id(item)] for item in corpus.chosen] for corpus in corpora]
    return [Corpus(corpus.source, chosen, chosen) for corpus, chosen in zip(corpora, relabelled, strict=True)]


def _with_labels_of(judgement: Judgement, item: Item) -> Item:
    margins = judgement.margins or {}
    reasons: dict[str, Verdict] = {
        reason: "unacceptable" if past > 0 else "acceptable" for reason, past in margins.items()
    }
    marked = judgement.marks if item.document else None
    return replace(item, gold=judgement.verdict, reason_labels=reasons or None, marked=marked, sentence_labels=None)


def _one_score(pool: Pool, checkers: list[Checker], target: Target, run: Run) -> CheckerFile:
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
    pool: Pool, checkers: list[Checker], options: RunOptions, target: Target, workspace: Workspace, run: Run
) -> CheckerFile:
    examples, checkers = reason_examples(pool, checkers, options, workspace, run)
    records = list(map(CheckerRecord.of, checkers))
    file = fitting.by_reason_file(pool, examples, target, chosen_thresholds(options), records)
    return file.model_copy(update=units_of(pool))


def reason_examples(
    pool: Pool, checkers: list[Checker], options: RunOptions, workspace: Workspace, run: Run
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


def _vectors(wanted: Sequence[tuple[Checker, Item]], run: Run) -> list[Floats | None]:
    """Return the features that each checker gives its item, or None where it gives none."""
    checkers = {checker.id: checker for checker, _ in wanted}
    items = {name: {id(item): item for checker, item in wanted if checker.id == name} for name in checkers}
    found: dict[tuple[str, int], Floats] = {}

    def work(ask: Ask) -> None:
        for name, checker in checkers.items():
            for key, [trace] in zip(items[name], run_chain(checker, list(items[name].values()), ask), strict=True):
                if trace["outcome"] == "answered":
                    found[name, key] = vectors.decode(trace["replies"][-1])

    run(list({id(item): item for _, item in wanted}.values()), list(checkers.values()), work)
    return [found.get((checker.id, id(item))) for checker, item in wanted]


def _signals(items: Sequence[Item], checkers: list[Checker], run: Run) -> list[dict[str, float] | None]:
    answers: list[list[Judged]] = []
    run(items, checkers, lambda ask: answers.extend(judge(checker, items, ask) for checker in checkers))
    if all(judged.by_parser["robust"].score is None for answer in answers for judged in answer):
        log.warning("%s gives no logprobs, so the only features are its two answers.", checkers[0].model)
    ids = [checker.id for checker in checkers]
    return [fitting.signals_of(ids, [judged.by_parser for judged in of_item]) for of_item in zip(*answers, strict=True)]


def _as_agreement(file: CheckerFile, teacher_id: str) -> CheckerFile:
    """Rename the figures, since a teacher can be wrong, and so no figure against its verdicts is an accuracy."""
    figures = [row | {"figure": row["figure"].replace("accuracy", "agreement")} for row in file.cross_validated]
    fitted_on = file.fitted_on | {"teacher": teacher_id, "labels": "model-labelled"}
    return file.model_copy(update={"cross_validated": figures, "fitted_on": fitted_on})
