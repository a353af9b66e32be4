"""From Python's arguments to a command's options."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from fairsay.core.errors import FairsayError
from fairsay.core.hashing import file_sha256
from fairsay.files import export
from fairsay.files.sheet import Sheet, as_cell
from fairsay.plan.options import RunOptions

P = ParamSpec("P")
T = TypeVar("T")

Names = str | Sequence[str] | None
Corpus = str | Path | pd.DataFrame
Corpora = Corpus | Sequence[Corpus] | None

_PLURALS = {
    "model": "models",
    "strategy": "strategies",
    "checker": "checkers",
    "threshold": "thresholds",
    "reason_column": "reason_columns",
}


def as_options(**given: Any) -> RunOptions:
    """Build the options from arguments named like the fields or, in the singular, like the flags."""
    return RunOptions.of(**as_fields(given))


def as_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Give the arguments the names of their fields."""
    return {_PLURALS.get(name, name): value for name, value in given.items() if value is not None}


def as_list(names: Names) -> list[str]:
    """Return one name, several or none as a list."""
    return [names] if isinstance(names, str) else list(names or [])


def sheet_of(frame: pd.DataFrame) -> Sheet:
    """Return a DataFrame's rows, with None for what is missing and lists for arrays."""
    rows = frame.astype(object).where(frame.notna(), None).values.tolist()
    return Sheet(list(map(str, frame.columns)), as_cell(rows))


@contextmanager
def as_files(corpora: Corpora) -> Iterator[list[str | Path]]:
    """Yield the corpora with each DataFrame as a temporary file, named after its content."""
    with tempfile.TemporaryDirectory(prefix="fairsay-") as folder:
        files: list[str | Path] = []
        for corpus in [corpora] if isinstance(corpora, str | Path | pd.DataFrame) else corpora or []:
            if isinstance(corpus, pd.DataFrame):
                path = Path(folder) / "frame.jsonl"
                export.write(sheet_of(corpus), path)
                files.append(path.replace(path.with_stem(f"frame-{file_sha256(path)[:8]}")))
            else:
                files.append(corpus)
        yield files


def with_excerpt_as_note(function: Callable[P, T]) -> Callable[P, T]:
    """Show what an error quotes of a user's file. Prefect is done with the error by then."""

    @wraps(function)
    def noting(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except FairsayError as error:
            if error.excerpt:
                error.add_note(error.excerpt)
            raise

    return noting
