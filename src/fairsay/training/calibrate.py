"""`calibrate`: a panel of checkers, or new cuts for a checker that scores each reason, fitted on labelled items."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from fairsay.checkers.checker import Checker, with_cuts
from fairsay.checkers.decision import ALL, Cuts
from fairsay.checkers.heads.fitted import FeaturesHead
from fairsay.checkers.judge import judge_with_each
from fairsay.checkers.seen import Seen
from fairsay.checking.cached import Evaluate, Evaluator, Work
from fairsay.core.errors import UsageError
from fairsay.core.languages import languages_of
from fairsay.core.vocabulary import Item
from fairsay.files.layout import Layout
from fairsay.plan.choose import require_kinds
from fairsay.plan.corpora import find_corpora
from fairsay.plan.named import checker_file, named_checkers
from fairsay.plan.options import CALIBRATE_OPTIONS, RunOptions
from fairsay.plan.wrappers import splitting
from fairsay.store import registry
from fairsay.store.checker_file import ByReasonFile, CheckerFile, OneScoreFile, RecordedFile
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.workspace import Workspace
from fairsay.training.capacity import bands_for
from fairsay.training.corpora import is_file, lacks_labels, read_corpus, read_unlabelled
from fairsay.training.cuts import fit_cuts
from fairsay.training.fitting import about, one_score_file, require_places, signals_of
from fairsay.training.harmless import try_on_groups
from fairsay.training.labelled import Pool
from fairsay.training.measured import last_layout, measured_checkers
from fairsay.training.thresholds import Target
from fairsay.training.validation import Figure


def calibrate(
    options: RunOptions, target: Target, out: Path, evaluate: Evaluate, *, has_capacity: bool = False
) -> CheckerFile:
    """Fit the named checkers, or else all that have run on the corpora, and write the file.

    With `by`, fit the threshold for a span at which whole texts meet the target. A text is as bad as its worst span.
    `has_capacity` says that the user has stated a share for review, which is all that texts with no labels can fit.
    """
    require_places(options, out)
    options.keeping_to([*CALIBRATE_OPTIONS, "layout", "concurrency", "runner"], "calibrate")
    if options.by != "none" and len(options.checkers) != 1:
        raise UsageError("--by fits a threshold for one checker, so give one --checker.")
    workspace = Workspace.open(options.workspace, create=bool(options.checkers))
    sources = find_corpora(options.corpora, options)
    names = list(dict.fromkeys(options.checkers)) or measured_checkers(workspace, sources)
    for source, layout in sources.items():
        sources[source] = last_layout(workspace, source) if is_file(source) and layout == Layout() else layout
    is_band_alone = has_capacity and target == Target(review=target.review) and len(options.checkers) == 1
    if is_band_alone and all(how == options.layout and lacks_labels(name, options) for name, how in sources.items()):
        file = _with_new_band(list(sources), options, target, workspace, evaluate).model_copy(update={"name": out.stem})
        file.write(out)
        return file
    pool = Pool.of([read_corpus(source, layout, options, workspace) for source, layout in sources.items()])
    found = _build(names, [row.item for row in pool.rows], options, workspace)
    widened = cache(partial(languages_of, pool.texts))
    found = [[_with_languages(checker, widened) for checker in of_name] for of_name in found]
    keeps_reasons = len(found) == 1 and all(map(_decides_by_reason, found[0]))
    checkers = splitting(found[0] if keeps_reasons else _of_one_kind(found, pool), options)
    kinds, seen = {checker.kind for checker in checkers}, list(map(Seen, checkers))
    pool.keep((row.item.kind in kinds for row in pool.rows), "are of another kind than the checkers judge")
    pool.keep(
        (not any(each.includes(row.item, row.corpus) for each in seen) for row in pool.rows),
        "are in the fit or the prompt of one of the checkers",
    )
    items = [row.item for row in pool.rows]
    judgements = Evaluator(options, evaluate)(items, checkers, judge_with_each(checkers, items))
    if keeps_reasons:
        cuts, figures = fit_cuts(pool, [judged["robust"].margins for [judged] in judgements], _cuts(checkers), target)
        file = _with_cuts(names[0], checkers, cuts, figures, pool, target).model_copy(update={"name": out.stem})
    else:
        members = [CheckerRecord.of(checker if options.by == "none" else checker.members[0]) for checker in checkers]
        signals = [signals_of([member.checker_id for member in members], of_item) for of_item in judgements]
        file = one_score_file(pool, signals, target, members)
    file = file if options.by == "none" else file.model_copy(update={"by": options.by})
    file.write(out)
    try_on_groups(file, out, options)
    return file


def _build(names: Sequence[str], items: list[Item], options: RunOptions, workspace: Workspace) -> list[list[Checker]]:
    """Build each name's checkers. Those whose replies are all stored need no model, as after an import."""
    if not any(map(checker_file, names)):
        stored = [registry.find(workspace, name).build(StepRecord.stand_in) for name in names]
        asked = splitting(stored, options)
        if not Work(options, items, asked, judge_with_each(asked, items)).estimate().total("made"):
            return [[checker] for checker in stored]
    return [named_checkers(name, options, workspace) for name in names]


def _with_languages(checker: Checker, widened: Callable[[tuple[str, ...]], list[str]]) -> Checker:
    """Let a checker's heads pass the languages of the labelled texts too, as its new thresholds are fitted on them."""
    head = checker.head
    if isinstance(head, FeaturesHead) and head.languages:
        head = head.model_validate(head.model_dump() | {"languages": widened(head.languages)})
    return replace(checker, head=head, members=tuple(_with_languages(member, widened) for member in checker.members))


def _decides_by_reason(checker: Checker) -> bool:
    return bool(checker.scored_reasons) and not any(part.head.passes_on_some for part in checker.walk())


def _of_one_kind(found: Sequence[Sequence[Checker]], pool: Pool) -> list[Checker]:
    """Choose a panel's members. They judge one kind of item: the commonest of those that every name is for."""
    counts = Counter(row.item.kind for row in pool.rows)
    kinds = set.intersection(*({checker.kind for checker in of_name} for of_name in found))
    if not kinds:
        raise UsageError("These checkers judge different kinds of item. Name those of one kind with --checker.")
    kind = max(sorted(kinds), key=counts.__getitem__)
    return list({checker.id: checker for of_name in found for checker in of_name if checker.kind == kind}.values())


def _with_new_band(
    files: Sequence[str], options: RunOptions, target: Target, workspace: Workspace, evaluate: Evaluate
) -> CheckerFile:
    """Keep a checker's verdicts, and fit its band for review to texts that have no labels."""
    [name], items = options.checkers, [item for path in files for item in read_unlabelled(path, options).chosen]
    checkers = splitting(named_checkers(name, options, workspace), options)
    if not _cuts(checkers) or any(part.head.passes_on_some for checker in checkers for part in checker.walk()):
        raise UsageError(f"{name} has no threshold of its own to put a band around. Calibrate it on labelled items.")
    if not items:
        raise UsageError(f"There is no text in {' or '.join(files)}.")
    require_kinds({item.kind for item in items}, [checker.kind for checker in checkers])
    judgements = Evaluator(options, evaluate)(items, checkers, judge_with_each(checkers, items))
    cuts, figures = bands_for([judged["robust"] for [judged] in judgements], _cuts(checkers), target.review)
    file = _with_cuts(name, checkers, cuts, figures, Pool([]), target)  # Such texts may still test its verdicts.
    texts = {"corpora": [Path(path).name for path in files], "n": len(items), "labels": "none"}
    by = {} if options.by == "none" else {"by": options.by}
    return file.model_copy(update={"fitted_on": file.fitted_on | texts} | by)


def _cuts(checkers: Sequence[Checker]) -> Cuts:
    return {reason: cut for checker in checkers for reason, cut in checker.cuts.items()}


def _with_cuts(
    name: str, checkers: Sequence[Checker], cuts: Cuts, figures: list[Figure], pool: Pool, target: Target
) -> CheckerFile:
    """Write a checker with other cuts. A file of heads stays one, so it still takes a collection and any processor."""
    fit = about(pool, pool.rows, target, [CheckerRecord.of(with_cuts(checker, cuts)) for checker in checkers])
    earlier = {key for checker in checkers for part in checker.walk() for key in part.fitted_items}
    fit |= {"cross_validated": figures, "fitted_items": sorted(earlier.union(fit["fitted_items"]))}
    path = checker_file(name)
    file = CheckerFile.read(path) if path and path.is_file() else None
    if isinstance(file, ByReasonFile):
        fit["reasons"] = {
            reason: head.with_cuts({ALL: cuts.get(reason, head)}) for reason, head in file.reasons.items()
        }
    elif isinstance(file, OneScoreFile):
        fit |= cuts[ALL].model_dump()
    else:
        return RecordedFile(**fit)
    heads = (leaf.head for checker in checkers for leaf in checker.leaves())
    fit["languages"] = sorted({name for head in heads if isinstance(head, FeaturesHead) for name in head.languages})
    kept = {"checkers": file.checkers, "model_files": file.model_files, "other_thresholds": []}
    return file.model_copy(update=fit | kept)
