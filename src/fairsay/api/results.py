"""Reading and sharing results from Python. `options` are `checker`, `workspace` and `models_file`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from fairsay.api.arguments import Names, as_list, as_options
from fairsay.commands import share
from fairsay.commands.results import Results
from fairsay.store.workspace import Workspace
from fairsay.tasks.run.imported import Imported
from fairsay.tasks.score import views

Labels = Mapping[str, str] | None  # Display names, by checker.


def connect(workspace: str | Path | None = None) -> duckdb.DuckDBPyConnection:
    """Open a read-only DuckDB connection to a workspace's views. It can stay open during a run.

    Args:
        workspace: The folder of results. By default, FAIRSAY_WORKSPACE or fairsay-workspace.
    """
    return views.connect(Workspace.open(workspace, create=False))


def table(
    name: str,
    *,
    models: Names = None,
    parser: str | None = None,
    run: str | None = None,
    published: bool = False,
    intervals: bool = False,
    labels: Labels = None,
    **options: Any,
) -> pd.DataFrame:
    """Return one of the papers' tables, or any view, as `fairsay table` prints it.

    Args:
        name: A view, such as "scores", "leaderboard" or "unilc_table2".
        models: Keep only these models' rows.
        parser: The parser behind the papers' tables: "paper" (the default) or "robust".
        run: Keep only this run's checkers and items: its id, or "last".
        published: Add the paper's own rows and the constant answers to one of the papers' tables.
        intervals: Add 95% intervals to one of the papers' tables.
        labels: The name to show for each checker, by its id, its file or its model's name.
        **options: `checker` keeps only those checkers. There are also `workspace` and `models_file`.
    """
    found = Results(as_options(**options), parser, labels or {}).table(name, as_list(models), run, published, intervals)
    return pd.DataFrame(found.rows, columns=found.columns)


def compare(
    base: str | Path,
    new: str | Path,
    *,
    metric: str | None = None,
    false_positive_rate: float | None = None,
    corpora: Names = None,
    parser: str | None = None,
    fail_if_worse: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Test whether two checkers differ, and return a row for each corpus and parser.

    In the rows, `a` is `base` and `b` is `new`. `difference` is base's figure minus new's, so it is above 0 where new
    is worse. Items that either checker was fitted on, or has in its prompt, are left out.

    Given two files that `check` wrote, it returns a row for each reason, and `difference` is the rise of its rate.

    Args:
        base: A checker's id, its file, its built-in name or its model's name. Or a checked file.
        new: The checker, or the checked file, to set against it.
        metric: accuracy (the default), f1, macro-f1, auc or recall.
        false_positive_rate: Takes recall at the threshold that flags at most this share of the acceptable items.
        corpora: The corpora to compare on, named as in the tables. By default, all.
        parser: paper or robust. By default, both.
        fail_if_worse: Raise `GateError` if new is worse beyond noise, or cannot be compared where base has results.
    """
    results = Results(as_options(**options), parser)
    _, comparison = results.compare(str(base), str(new), metric, false_positive_rate, as_list(corpora))
    comparison.conclude(fail_if_worse=fail_if_worse)
    return pd.DataFrame(comparison.results)


def report(
    out: str | Path = "fairsay-report.html", *, parser: str | None = None, labels: Labels = None, **options: Any
) -> Path:
    """Write one HTML file that says which checker is best, and return its path.

    Args:
        out: The file to write.
        parser: The parser behind the papers' tables: "paper" (the default) or "robust".
        labels: The name to show for each checker, by its id, its file or its model's name.
        **options: `checker` keeps only those checkers. There are also `workspace` and `models_file`.
    """
    return Results(as_options(**options), parser, labels or {}).report(Path(out))


def figures(
    out: str | Path = "figures",
    *,
    format: str = "pdf",
    parser: str | None = None,
    labels: Labels = None,
    **options: Any,
) -> list[Path]:
    """Draw the figures, and return their paths.

    Args:
        out: The folder to write them to.
        format: "pdf", "png" or "svg".
        parser: The parser behind the papers' tables: "paper" (the default) or "robust".
        labels: The name to show for each checker, by its id, its file or its model's name.
        **options: `checker` keeps only those checkers. There are also `workspace` and `models_file`.
    """
    return Results(as_options(**options), parser, labels or {}).figures(Path(out), format)


def export(out: str | Path, *, runs: Names = None, **options: Any) -> dict[str, str]:
    """Write runs to one file, and return the licence of each corpus whose text it holds.

    Args:
        out: The zip file to write.
        runs: The ids of the runs. By default, all.
        **options: `workspace` and `models_file`.
    """
    return share.export(as_options(**options), as_list(runs), Path(out))


def import_(file: str | Path, **options: Any) -> Imported:
    """Merge an exported file into the workspace, and return the numbers of new runs, new calls and conflicts.

    Args:
        file: A zip file from `export`.
        **options: `workspace` and `models_file`.
    """
    return share.import_(as_options(**options), Path(file))
