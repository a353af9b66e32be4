"""Results go to stdout, and all else to stderr."""

import sys

from fairsay.files.text import printable


def say(message: str) -> None:
    """Print a message on stderr, with no control character that could act on a terminal."""
    print(printable(message, keep="\n"), file=sys.stderr, flush=True)
