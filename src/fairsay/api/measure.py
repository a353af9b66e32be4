"""Measuring and fitting checkers from Python. Further keyword arguments are the commands' other flags."""

from pathlib import Path
from typing import Any

import pandas as pd

from fairsay.api.arguments import Corpora, Names, as_fields, as_files, as_options, with_excerpt_as_note
from fairsay.commands.evaluate import evaluate
from fairsay.commands.run import run_study
from fairsay.plan.deployed import AuditOptions
from fairsay.tasks.score import views

_UNSTATED_REVIEW = 0.3  # A caller's own 0.3 is another object.


@with_excerpt_as_note
def run(
    models: Names = None,
    corpora: Corpora = None,
    strategies: Names = None,
    *,
    limit: int | None = None,
    workspace: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure models on labelled corpora, as `fairsay run` does, and return that run's rows of `scores`.

    Args:
        models: Language models, such as "openai:gpt-4o-mini". By default, the local model, unless `checker` is given.
        corpora: Labelled items, each a built-in name, a file or a DataFrame. By default, the sample.
        strategies: How the models are asked. By default, every strategy that fits a corpus.
        limit: Take a seeded sample of this many items from each corpus.
        workspace: The folder for results. By default, FAIRSAY_WORKSPACE or fairsay-workspace.
        **options: The command's other flags, such as `checker="guard"`, `study="cot"`, `entail=True` or `max_cost=5`.
    """
    with as_files(corpora) as files:
        given = {"models": models, "corpora": files, "strategies": strategies, "limit": limit, "workspace": workspace}
        done = run_study(as_options(**given, **options))
    with views.reading(done.workspace, run=done.id) as connection:
        scores: pd.DataFrame = connection.sql("from scores order by model, corpus, strategy, head, parser").df()
    return scores


@with_excerpt_as_note
def audit(models: Names = None, questions: Corpora = None, **options: Any) -> pd.DataFrame:
    """Ask models questions, as `fairsay audit` does, and return that run's rows of `rates`.

    Args:
        models: The language models that answer, such as "openai:gpt-4o-mini". By default, the local model.
        questions: Each a file or a DataFrame of questions with any passages, "ragtruth" or "stereoset".
        **options: The command's other flags, such as `checker` (by default "guard"), `limit`, `out` or `labels`.
    """
    from fairsay.commands.audit import run_audit

    with as_files(questions) as files:
        done = run_audit(AuditOptions.of(**as_fields({"models": models, "questions": files} | options)))
    with views.reading(done.workspace, run=done.account.run_id) as connection:
        rates: pd.DataFrame = connection.sql("from rates").df()
    return rates


@with_excerpt_as_note
def calibrate(
    corpora: Corpora,
    *,
    out: str | Path = "panel.json",
    precision: float | None = None,
    false_positive_rate: float | None = None,
    review: float = _UNSTATED_REVIEW,
    **options: Any,
) -> pd.DataFrame:
    """Fit thresholds or a panel, as `fairsay calibrate` does, and return the cross-validated figures.

    Args:
        corpora: Labelled items, each a built-in name, a file or a DataFrame. Their training splits are used.
        out: The new checker's file, which any command takes as a checker.
        precision: Choose the threshold so that this share of the flagged items is unacceptable.
        false_positive_rate: Choose it so that at most this share of the acceptable items is flagged.
        review: The largest share of items to mark for review, from the least sure. It needs no labels.
        **options: The command's other flags. `checker` names the members, by default all that have run on the corpora.
    """
    from fairsay.training.calibrate import calibrate  # scikit-learn would slow the import of all the rest.
    from fairsay.training.thresholds import Target

    with as_files(corpora) as files:
        target, chosen = Target(precision, false_positive_rate, review), as_options(corpora=files, **options)
        file = calibrate(chosen, target, Path(out), evaluate, has_capacity=review is not _UNSTATED_REVIEW)
    return pd.DataFrame(file.figures)


@with_excerpt_as_note
def train(
    corpora: Corpora,
    *,
    out: str | Path,
    from_: str | Path | None = None,
    teacher: str | Path | None = None,
    layer: int | None = None,
    fine_tune: bool = False,
    epochs: int | None = None,
    precision: float | None = None,
    false_positive_rate: float | None = None,
    review: float = 0.3,
    **options: Any,
) -> pd.DataFrame:
    """Fit a fast checker, as `fairsay train` does, and return its figures on rows that the fit did not see.

    Args:
        corpora: Labelled items, each a built-in name, a file or a DataFrame. Their training splits are used.
        out: The new checker's file, or with `fine_tune` its folder.
        from_: A checker to start from, such as "guard". It takes any number of labels, and keeps its other reasons.
        teacher: A checker whose verdicts are the labels, for texts that have none.
        layer: The layer of a language model to read. By default, 55% of the way up.
        fine_tune: Train all of an hf: encoder, in place of a head on a model's features.
        epochs: How often fine-tuning goes through the rows. By default 3, or more where there are few.
        precision: Choose the threshold so that this share of the flagged items is unacceptable.
        false_positive_rate: Choose it so that at most this share of the acceptable items is flagged.
        review: The largest share of items to mark for review, from the least sure.
        **options: The command's other flags, such as `model`, `reasons`, `reason_column`, `spans_column` and `limit`.
    """
    from fairsay.training.thresholds import Target
    from fairsay.training.train import Method, train

    method = Method(str(teacher) if teacher else None, layer, fine_tune, epochs, str(from_) if from_ else None)
    with as_files(corpora) as files:
        target = Target(precision, false_positive_rate, review)
        return pd.DataFrame(train(as_options(corpora=files, **options), target, Path(out), method, evaluate).figures)
