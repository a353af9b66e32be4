"""The command line. A command imports what it needs when it runs, so that the others start at once."""

import gc
import io
import logging
import os
import signal
import sys

import typer

from fairsay.cli import audit, check, explain, fit, flags, read, run, serve, share
from fairsay.cli.output import say
from fairsay.core.errors import FAULT_ADVICE, FairsayError, InternalError, StoppedError

RESUME = "Every reply received is kept. The same command resumes."

app = typer.Typer(
    help="Check text for falsehood, hate and stereotypes with language models, and measure which does it best.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    run.run,
    check.check,
    audit.audit,
    serve.serve,
    fit.train,
    fit.calibrate,
    check.pack,
    share.export,
    share.import_,
    share.erase,
    run.ingest,
    read.table,
    read.sql,
    explain.compare,
    explain.report,
    explain.figures,
    serve.ui,
    serve.watch,
):
    app.command(command.__name__.rstrip("_"), cls=flags.OneValueEach)(command)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))
        if excerpt := getattr(record, "excerpt", ""):  # As on an error: shown here, and not recorded by Prefect.
            say(excerpt)


def _explain(error: FairsayError, resume: str) -> str:
    """Word an error for the terminal, with what the user can do next."""
    advice = ""
    if error.exit_status == StoppedError.exit_status:
        advice = resume
    elif error.exit_status == InternalError.exit_status and FAULT_ADVICE not in str(error):
        advice = f"\n{FAULT_ADVICE}"
    return f"Error: {error}{advice}\n{error.excerpt}".rstrip()


def main() -> None:
    """Run a command, and end every failure in a message and an exit status."""
    gc.set_threshold(50_000)  # At Python's default, imports and batches of rows set off collections that find nothing.
    log = logging.getLogger("fairsay")
    log.addHandler(_Console())
    log.setLevel(logging.DEBUG if os.environ.get("FAIRSAY_DEBUG") else logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack characters, and a pipe may feed any program.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    resume = f" {RESUME}" if sys.argv[1:2] in (["run"], ["check"], ["audit"], ["train"], ["watch"]) else ""
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        app(prog_name="fairsay")
    except FairsayError as error:
        say(_explain(error, resume))
        sys.exit(error.exit_status)
    except Exception as error:
        described = InternalError.of(error)
        if not received:
            log.debug("Unexpected failure", exc_info=True)
            say(_explain(described, resume))
        sys.exit(described.exit_status)
    finally:
        # Libraries turn the interrupt into errors of their own, so it is known by the signal.
        if received:
            say(f"\nStopped.{resume}")
            sys.stdout.flush()
            os._exit(128 + received[0])  # All is saved, and the libraries' exit hooks can take many seconds.
        gc.freeze()  # Python's last collection takes a second once torch is imported.
