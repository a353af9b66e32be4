"""Failures that are told in a line, with no traceback."""

import errno
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self

from fairsay.core.option_names import for_the_reader

if TYPE_CHECKING:
    from pydantic import ValidationError

FAULT_ADVICE = "This is a fault in fairsay. Set FAIRSAY_DEBUG=1 to see the traceback."


class FairsayError(Exception):
    """A failure with a message for the user.

    The message is recorded, in `runs` and in Prefect's database, so it quotes no cell of a user's file, and no
    endpoint, which may repeat one. Such a quotation goes in `excerpt`, which is shown and never recorded.
    """

    exit_status = 1

    def __init__(self, *args: object, excerpt: str = "") -> None:
        super().__init__(*args)
        self.excerpt = excerpt

    def __str__(self) -> str:
        return for_the_reader(super().__str__())

    @classmethod
    def joined(cls, problems: Sequence["FairsayError"]) -> Self:
        """Make one error of several, with a line for each."""
        excerpts = dict.fromkeys(problem.excerpt for problem in problems if problem.excerpt)
        return cls("\n".join(map(str, problems)), excerpt="\n".join(excerpts))

    def about(self, subject: str) -> "FairsayError":
        """Return the message and the excerpt under the name of a file or a model, for `joined`."""
        return FairsayError(f"{subject}: {self}", excerpt=self.excerpt)

    def prefixed(self, prefix: str) -> Self:
        """Return the same error with `prefix` before its message."""
        return type(self)(f"{prefix}{self}", excerpt=self.excerpt)

    def with_excerpt(self) -> str:
        """Return the message and then the excerpt, for a person to read."""
        return f"{self}\n{self.excerpt}" if self.excerpt else str(self)


class InternalError(FairsayError):
    """A fault in fairsay itself, which running the command again will not mend."""

    @classmethod
    def of(cls, error: BaseException) -> FairsayError:
        """Describe an unexpected exception. A full disk is no fault of ours."""
        if is_disk_full(error):
            return StoppedError(f"The disk is full: {first_line(error)}. Free some space.")
        return cls(f"{type(error).__name__}: {first_line(error)}\n{FAULT_ADVICE}")


class UsageError(FairsayError):
    """A wrong call or an unusable input."""

    exit_status = 2


class StoppedError(FairsayError):
    """Calls remain undone, and the same command resumes."""

    exit_status = 3


class GateError(FairsayError):
    """A gate for CI has tripped: a text is flagged, or a checker is worse."""

    exit_status = 4


def is_disk_full(error: BaseException) -> bool:
    """Tell whether a write failed for lack of room. Libraries pass on the system's words, and not its number."""
    words = [*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "database or disk is full"]
    return any(phrase in str(error) for phrase in words)


def unknown(noun: str, name: str, choices: Iterable[str]) -> UsageError:
    """Build the error for a name that is not among the choices."""
    return UsageError(f"Unknown {noun} {name!r}. Choose from: {', '.join(choices)}.")


def describe(error: "ValidationError") -> str:
    """List Pydantic's findings without the values, which may be secrets."""
    return "; ".join(
        f"{'.'.join(map(str, found['loc']))}: {found['msg'].removeprefix('Value error, ')}".lstrip(": ")
        for found in error.errors()
    )


def split_quotation(cause: object) -> tuple[str, str]:
    """Split why a call failed into the part that may be recorded, and an excerpt.

    In a cause such as `HTTP 400: Bad input`, all after the first colon is an endpoint's or a library's own words.
    """
    ours, colon, _ = str(cause).partition(": ")
    return ours, f"The error in full: {cause}" if colon else ""


def first_line(error: BaseException) -> str:
    """Return the first line of an exception's message, or its type's name if it has none."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
