"""Results go to stdout, and all else to stderr."""

import sys

from fairsay.tasks.report.text import printable


def say(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr, flush=True)
