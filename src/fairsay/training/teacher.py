"""Learning from another checker, whose judgements take the place of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from fairsay.checkers.checker import Checker
from fairsay.checkers.decision import ALL
from fairsay.checkers.judge import judge_with_each
from fairsay.checkers.judgement import Judgement, log_odds, logistic
from fairsay.checking.cached import Evaluator
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Item, Verdict
from fairsay.store.checker_file import CheckerFile
from fairsay.training.fitting import Trained
from fairsay.training.labelled import Corpus

T = TypeVar("T", bound=Trained)
Scores = Mapping[tuple[str | None, str], Mapping[str, float]]  # By an item's context and text, and then by reason.


def labelled_by(teachers: Sequence[Checker], corpora: Sequence[Corpus], run: Evaluator) -> tuple[list[Corpus], Scores]:
    """Give the chosen items the teacher's verdicts, reasons and flagged spans as labels. Also return its scores."""
    items = [item for corpus in corpora for item in corpus.chosen]
    if unserved := {item.kind for item in items} - {teacher.kind for teacher in teachers}:
        raise UsageError(f"The teacher is not for {min(unserved)}s, and some of these items are.")
    judged = [of_item[0]["robust"] for of_item in run(items, teachers, judge_with_each(teachers, items))]
    threshold = teachers[0].thresholds.get(ALL, 0.5)
    scores = {(item.context, item.text): _centred(each, threshold) for item, each in zip(items, judged, strict=True)}
    judgements = iter(judged)
    relabelled = [[_with_labels_of(next(judgements), item) for item in corpus.chosen] for corpus in corpora]
    return [Corpus(corpus.source, chosen, chosen) for corpus, chosen in zip(corpora, relabelled, strict=True)], scores


def as_agreement(trained: T, teachers: Sequence[Checker]) -> T:
    """Rename a student's figures, since a teacher can be wrong, and so no figure against it is an accuracy."""
    if not teachers:
        return trained
    figures = [row | {"figure": row["figure"].replace("accuracy", "agreement")} for row in trained.figures]
    fitted_on = trained.fitted_on | {"teacher": teachers[0].id, "labels": "model-labelled"}
    field = "cross_validated" if isinstance(trained, CheckerFile) else "figures"
    return cast(T, trained.model_copy(update={field: figures, "fitted_on": fitted_on}))


def _centred(judgement: Judgement, threshold: float) -> dict[str, float]:
    """Return a judgement's scores, by reason and for `ALL`, moved so that each of its thresholds is at one half."""
    if margins := judgement.margins:
        return {reason: logistic(margin) for reason, margin in (margins | {ALL: max(margins.values())}).items()}
    return {} if judgement.score is None else {ALL: logistic(log_odds(judgement.score) - log_odds(threshold))}


def _with_labels_of(judgement: Judgement, item: Item) -> Item:
    margins = judgement.margins or {}
    reasons: dict[str, Verdict] = {
        reason: "unacceptable" if past > 0 else "acceptable" for reason, past in margins.items()
    }
    marked = judgement.marks if item.document else None
    return replace(item, gold=judgement.verdict, reason_labels=reasons or None, marked=marked, sentence_labels=None)
