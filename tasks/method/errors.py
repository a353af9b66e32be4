"""Failures that are told in a line, with no traceback."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FairsayError(Exception):
    exit_status = 1


class UsageError(FairsayError):
    """A wrong call or an unusable input."""

    exit_status = 2


class StoppedError(FairsayError):
    """Calls remain undone, and the same command resumes."""

    exit_status = 3


def unknown(noun: str, name: str, choices: Iterable[str]) -> UsageError:
    return UsageError(f"Unknown {noun} {name!r}. Choose from: {', '.join(choices)}.")


def describe(error: "ValidationError") -> str:
    """Pydantic's findings without the values, which may be secrets."""
    return "; ".join(
        f"{'.'.join(map(str, found['loc']))}: {found['msg'].removeprefix('Value error, ')}".lstrip(": ")
        for found in error.errors()
    )


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
