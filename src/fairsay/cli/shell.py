"""A SQL shell."""

import signal
import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from fairsay.cli.output import say
from fairsay.core.errors import UsageError


def shell(show: Callable[[str], None], views: Sequence[str]) -> None:
    """Read queries from standard input, and show each. A mistake ends a piped script, but not a person's session."""
    if not sys.stdin.isatty():
        return _script(show)
    with suppress(ImportError):
        import readline  # noqa: F401  Gives `input` editing and history.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    say(f"End a query with a semicolon, and leave with Ctrl-D. Views: {', '.join(views)}.")
    query = ""
    while True:
        try:
            query += input("      .. " if query.strip() else "fairsay> ") + "\n"
            if query.strip(" ;\n") in ("exit", "quit", ".exit", ".quit"):
                return None
            if sqlite3.complete_statement(query):
                query, complete = "", query
                show(complete)
        except EOFError:
            return say("")
        except (UsageError, KeyboardInterrupt, RuntimeError) as error:  # DuckDB reports Ctrl-C as a RuntimeError.
            query = ""
            say(str(error))


def _script(show: Callable[[str], None]) -> None:
    query = ""
    for line in sys.stdin:
        query += line
        if sqlite3.complete_statement(query):
            show(query)
            query = ""
    if query.strip():
        show(query)
