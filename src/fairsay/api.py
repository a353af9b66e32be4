"""The Python API."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import duckdb
import pandas as pd

from fairsay.commands.check import Check
from fairsay.commands.run import run_study
from fairsay.tasks.files import columns
from fairsay.tasks.files.export import result_names
from fairsay.tasks.files.sheet import Sheet, of_texts
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.method.vocabulary import NliForm, Outcome, Verdict
from fairsay.tasks.models import resident
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.score import views
from fairsay.tasks.store.workspace import Workspace

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Result:
    """`verdict` is None unless `outcome` is "answered". `score` is the probability of "unacceptable", where known."""

    text: str
    verdict: Verdict | None
    outcome: Outcome
    score: float | None
    suspicious: str | None
    fact: str | None
    category: str | None
    explanation: str | None
    review: bool | None = None  # Only a panel has a band for review.


class CheckOptions(TypedDict, total=False):
    checker: str | Path
    model: str
    strategy: str
    context: str
    document: str
    question: str
    text_column: str
    context_column: str
    document_column: str
    question_column: str
    traces: int
    entail: bool
    nli_model: str
    nli_form: NliForm
    prompts: str | Path
    concurrency: int
    max_cost: float
    workspace: str | Path
    data: str | Path
    models_file: str | Path


@overload
def check(texts: str, **options: Unpack[CheckOptions]) -> Result: ...  # type: ignore[overload-overlap]
@overload
def check(texts: pd.DataFrame, **options: Unpack[CheckOptions]) -> pd.DataFrame: ...
@overload
def check(texts: Iterable[str], **options: Unpack[CheckOptions]) -> list[Result]: ...
def check(texts: Any, **options: Any) -> Result | list[Result] | pd.DataFrame:
    """Check one text, several, or a DataFrame's rows. The options are those of `fairsay check`.

    A row whose calls failed has the outcome "error". If no row got a verdict for that reason, the cause is raised.
    """
    shared = {name: options.pop(name, None) for name in ("context", "document", "question")}
    named = [str(checker)] if (checker := options.pop("checker", None)) else []
    settings = RunOptions.of(models=options.pop("model", None), strategies=options.pop("strategy", None), **options)
    if isinstance(texts, pd.DataFrame):
        if any(shared.values()):
            raise UsageError("For a DataFrame, name the columns: context_column, document_column, question_column.")
        sheet = Sheet(list(map(str, texts.columns)), texts.astype(object).where(texts.notna(), None).values.tolist())
    else:
        sheet = of_texts([texts] if isinstance(texts, str) else list(texts), **shared)
    checked = Check.plan(list(columns.items(sheet, settings.layout)), settings, named).run()
    if checked.problem:
        if not any(row[0] for row in checked.rows):
            raise checked.problem
        warnings.warn(str(checked.problem), stacklevel=2)
    if isinstance(texts, pd.DataFrame):
        added = pd.DataFrame(checked.rows, texts.index, result_names(sheet.columns, checked.columns))
        return pd.DataFrame(pd.concat([texts, added], axis=1))
    kept = len(fields(Result)) - 1
    results = [Result(row[0], *result[:kept]) for row, result in zip(sheet.rows, checked.rows, strict=True)]
    return results[0] if isinstance(texts, str) else results


def unload() -> None:
    """Free the model that `check` keeps loaded."""
    resident.unload()


def run(
    models: Names = None,
    corpora: str | Path | Sequence[str | Path] | None = None,
    strategies: Names = None,
    *,
    limit: int | None = None,
    workspace: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure models on labelled corpora, as `fairsay run` does, and return that run's rows of `scores`.

    `options` are the command's other flags, such as `study="cot"`, `entail=True` or `max_cost=5`.
    """
    given = {"models": models, "corpora": corpora, "strategies": strategies, "limit": limit, "workspace": workspace}
    done = run_study(RunOptions.of(**given, **options))
    with views.reading(done.workspace, run=done.id) as connection:
        scores: pd.DataFrame = connection.sql("from scores order by model, corpus, strategy, head, parser").df()
    return scores


def connect(workspace: str | Path | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection to a workspace's views. It can stay open during a run."""
    return views.connect(Workspace.open(workspace, create=False))
