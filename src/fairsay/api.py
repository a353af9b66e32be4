"""The Python API."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from fairsay.launch import run_study
from fairsay.tasks.options import RunOptions
from fairsay.tasks.score import views
from fairsay.tasks.store.workspace import Workspace

Names = str | Sequence[str] | None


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
        return connection.sql("from scores order by model, corpus, strategy, head, parser").df()


def connect(workspace: str | Path | None = None) -> duckdb.DuckDBPyConnection:
    """A read-only connection to a workspace's views. It can stay open during a run."""
    return views.connect(Workspace.open(workspace, create=False))
