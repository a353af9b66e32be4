"""Results go to stdout, and all else to stderr."""

import sys

from fairsay.tasks.files.text import printable


def say(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr, flush=True)
