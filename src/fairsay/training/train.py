"""`train`: heads over a model's features or a fine-tuned encoder, fitted on labels or on a teacher's verdicts."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fairsay.checkers.decision import ALL
from fairsay.checking.cached import Evaluate, Evaluator
from fairsay.core.errors import UsageError
from fairsay.core.languages import languages_of
from fairsay.core.vocabulary import FEWEST, UNSUPPORTED
from fairsay.core.words import counted
from fairsay.plan.corpora import find_corpora
from fairsay.plan.features import encoder_to_tune, feature_checkers
from fairsay.plan.named import checker_file, named_checkers, starting_point
from fairsay.plan.options import RunOptions
from fairsay.plan.thresholds import chosen_thresholds, require_reasons
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_folder import FineTuned
from fairsay.store.workspace import Workspace
from fairsay.training import fitting, harmless, heads
from fairsay.training.corpora import is_file, read_corpus, read_unlabelled
from fairsay.training.fitting import Trained
from fairsay.training.labelled import Pool
from fairsay.training.reasons import Lessons, lessons_of, units_of
from fairsay.training.teacher import as_agreement, labelled_by
from fairsay.training.thresholds import Target
from fairsay.training.train_from import from_file, from_folder

LONGEST_TEXT = 20_000  # In fine-tuning, all windows of a text are in memory at once.


class Method(NamedTuple):
    """How `train` learns. By default it fits heads on a model's features, and the labels are the corpora's."""

    teacher: str | None = None
    layer: int | None = None
    fine_tune: bool = False
    epochs: int | None = None
    start: str | None = None  # A checker whose weights the fit starts from.

    @property
    def writes_folder(self) -> bool:
        """Whether the new checker is a fine-tuned encoder."""
        path = checker_file(self.start) if self.start else None
        return self.fine_tune or bool(path and path.is_dir())


def train(options: RunOptions, target: Target, out: Path, method: Method, evaluate: Evaluate) -> Trained:
    """Fit a checker on the corpora's training items, write its file or its folder, and try it for bias."""
    _refuse_clashes(options, target, method)
    start = _start(method.start) if method.start else None
    fitting.require_places(options, out, method.teacher, method.start, is_folder=method.writes_folder)
    target = replace(target, threshold=chosen_thresholds(options).get(ALL))
    sources = find_corpora(options.corpora, options)
    workspace = Workspace.open(options.workspace)
    model = encoder_to_tune(options, workspace) if method.fine_tune else None
    checkers = [] if model or start else feature_checkers(options, method.layer, workspace)
    teachers = named_checkers(method.teacher, options, workspace) if method.teacher else []
    run = Evaluator(options, evaluate)
    corpora = [
        read_unlabelled(source, options)
        if teachers and is_file(source)
        else read_corpus(source, layout, options, workspace)
        for source, layout in sources.items()
    ]
    corpora, scores = labelled_by(teachers, corpora, run) if teachers else (corpora, {})
    pool = Pool.of(corpora)
    has_parts = any(row.item.document or row.item.marked is not None for row in pool.rows)
    by_reason = options.reasons or has_parts or any(layout.reason_columns for layout in sources.values())
    if not (by_reason or start):
        require_reasons(options, [])
        _require_both_labels(pool)
    unit = start.by if start else _unit(pool if by_reason else Pool([]), options)
    folder = checker_file(method.start) if method.start else None
    trained: Trained
    if isinstance(start, FineTuned) and folder:
        trained = from_folder(start, folder, pool, by_reason)
    elif isinstance(start, CheckerFile):
        trained = from_file(start, pool, by_reason, workspace, run)
    elif model:
        from fairsay.training.fine_tune import fine_tune  # It imports torch.

        labels = _for_an_encoder(pool, options, by_reason=by_reason)
        targets = target.by_reason(labels, chosen_thresholds(options))
        folder, trained = fine_tune(labels, scores, pool, model, method.epochs, targets, workspace)
    elif by_reason:
        trained = heads.by_reason(pool, checkers, options, target, workspace, run)
    else:
        trained = heads.one_score(pool, checkers, target, run)
    name = out.resolve().name if method.writes_folder else out.stem
    trained = as_agreement(trained, teachers).model_copy(update={"name": name, "by": unit})
    if isinstance(trained, CheckerFile):
        if trained.languages or (trained.head != "panel" and not start):
            trained = trained.model_copy(update={"languages": languages_of(pool.texts, trained.languages)})
        trained.write(out)
    elif folder:
        trained.write(out, folder)
    if trained.fitted_on.get("changed") not in ([], [UNSUPPORTED]):
        harmless.try_on_groups(trained, out, options)
    return trained


def _refuse_clashes(options: RunOptions, target: Target, method: Method) -> None:
    if options.thresholds and (target.precision is not None or target.false_positive_rate is not None):
        raise UsageError("--threshold sets what --precision or --false-positive-rate would choose. Give one of them.")
    idle = options.given("models", "thresholds", "by", "prompts") or method.layer or method.fine_tune
    if method.start and (idle or target != Target()):
        raise UsageError(
            "--from keeps the checker's model, prompts and thresholds, so it takes no option that chooses those. "
            "Leave them out, and give the new checker to `calibrate` for other thresholds."
        )
    if method.epochs is not None and not (method.fine_tune and method.epochs > 0):
        raise UsageError("--epochs is a number above 0, for --fine-tune. Give both, or leave --epochs out.")
    if method.fine_tune and (method.layer or options.given("prompts")):
        raise UsageError("--fine-tune trains every layer and needs no prompt. Leave --layer and --prompts out.")


def _start(name: str) -> CheckerFile | FineTuned:
    if start := starting_point(name):
        return start
    raise UsageError(
        "--from takes guard, guard-small, quick, or the file or folder that `train` made of an hf: model. "
        f"{name} has no weights to start from. Leave --from out, or fit it a threshold with `calibrate`."
    )


def _unit(pool: Pool, options: RunOptions) -> str | None:
    """Return what the checker splits a text into: what its labels are of, or else what the user calls the rows."""
    unit = units_of(pool)["by"]
    if options.by != "none" and unit not in (None, options.by):
        raise UsageError(f"Labelled spans teach by {unit}, so leave out --by {options.by}.")
    return unit if options.by == "none" else options.by


def _require_both_labels(pool: Pool) -> None:
    for label in ("acceptable", "unacceptable"):
        if (count := sum(row.item.gold == label for row in pool.rows)) < FEWEST:
            found = counted(count, "is", "are")
            raise UsageError(f"A fit needs at least {FEWEST} items of each label, but {found} {label}.")


def _for_an_encoder(pool: Pool, options: RunOptions, *, by_reason: bool) -> Lessons:
    """Sort the rows by the reasons that they teach an encoder."""
    pool.refuse_sources()
    pool.keep((len(row.item.text) <= LONGEST_TEXT for row in pool.rows), f"have over {LONGEST_TEXT:,} characters")
    if not by_reason:
        return {ALL: [(row, row.item.gold) for row in pool.rows if row.item.gold]}
    lessons = lessons_of(pool)
    require_reasons(options, list(lessons))
    return lessons
