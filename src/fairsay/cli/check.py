"""Commands for a user's own text."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.cli.run import print_estimate
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Explain
from fairsay.plan.options import CHECKER_OPTIONS, RunOptions

if TYPE_CHECKING:
    from fairsay.files.sheet import Sheet


@flags.with_options(*CHECKER_OPTIONS, "runner", *flags.LAYOUT)
def check(
    options: RunOptions,
    texts: Annotated[
        flags.Names, Argument(help="The texts to check. With none and no --file, each line of standard input.")
    ] = None,
    file: Annotated[
        str | None,
        Option(help="The file to check: CSV, TSV, xlsx, JSON, JSON Lines, Parquet, text, or hub:NAME:SPLIT."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Write the input's rows with their results to this file, or an .html page.")
    ] = None,
    context: Annotated[str | None, Option(help="The sentence that the texts continue.")] = None,
    document: Annotated[str | None, Option(help="The text of the source to check them against.")] = None,
    question: Annotated[str | None, Option(help="The question that the texts answer.")] = None,
    explain: Annotated[
        Explain | None, Option(help="Which verdicts of a fitted checker to explain afterwards. [default: flagged]")
    ] = None,
    explainer: Annotated[str | None, Option(help="The model that explains them. [default: the checker's]")] = None,
    limit: Annotated[int | None, Option(min=1, help="Check only this many rows, from the top.")] = None,
    fail_if_flagged: Annotated[
        bool, Option("--fail-if-flagged", help="Exit with status 4 if a text is flagged or has no verdict.")
    ] = False,
    max_flagged: Annotated[
        float | None,
        Option(min=0, max=1, help="Exit with status 4 if over this share of texts is flagged or has no verdict."),
    ] = None,
    dry_run: flags.DryRun = False,
    form: flags.OutputFormat = "text",
) -> None:
    """Check your own text, and say why."""
    from fairsay.checking import output, recorded
    from fairsay.checking.gate import gate_share, require_at_most
    from fairsay.commands.evaluate import evaluate
    from fairsay.files import export

    gate = gate_share(fail_if_flagged, max_flagged)
    sheet = _read(texts or [], file, options, {"context": context, "document": document, "question": question})
    sheet.rows = sheet.rows[:limit]
    if out:
        inputs = [file or "/dev/stdin", *options.checkers, options.escalate]
        export.check_target(out, [Path(path) for path in inputs if path], sheet)
        if form != "text" and not dry_run:
            say(f"--format is for standard output. {out} is written in the format of its extension.")
    checked = recorded.plan(sheet, options, explain, explainer)
    if out:
        output.require_room(checked, out)
    if dry_run:
        print_estimate(recorded.estimate(checked), form)
        return
    recorded.run(checked, evaluate)
    if checked.problem and checked.has_failed:
        raise checked.problem  # An output with no verdict in it must not replace an earlier one.
    if out:
        output.write(checked, out)
        say(f"Wrote {out}: {output.summary(checked)}.")
    else:
        print(output.render(checked, form, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
    if sys.stderr.isatty() and not options.given("checkers", "models", "strategies"):
        say("For many texts, and a score for each kind of problem, add --checker guard.")
    if checked.problem:
        raise checked.problem
    if gate is not None:
        require_at_most(checked, gate)


def _read(texts: list[str], file: str | None, options: RunOptions, shared: dict[str, str | None]) -> "Sheet":
    """Take the texts given, or else read the file or standard input. `shared` is what all the texts have in common."""
    from fairsay.files.read import read_sheet
    from fairsay.files.sheet import of_texts

    if texts and file:
        raise UsageError("Give texts or --file, not both.")
    for name, value in shared.items():
        if value and os.path.exists(value) and (name == "document" or not os.path.isdir(value)):
            raise UsageError(
                f"--{name} takes a text, and {value} is a file or a folder. "
                f'Give --{name} "$(cat FILE)", or --collection for a folder of documents.'
            )
    for text in filter(os.path.isfile, texts):
        raise UsageError(f"{text} is a file. Give it with --file, or give its name on standard input to check that.")
    if texts and texts != ["-"]:
        return of_texts(texts, **shared)
    if any(shared.values()):
        raise UsageError("For a file, name the columns: --context-column, --document-column, --question-column.")
    if not texts and not file and sys.stdin.isatty():
        raise UsageError("There is nothing to check. Give texts, --file, or lines on standard input.")
    return read_sheet(file or "-", options.layout)


def pack(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Write the built-in prompts and strategies to a folder, to edit and use with --prompts."""
    import shutil

    from fairsay.checkers.strategies.packs import BUILT_IN

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use. Name a new or empty folder.")
    try:
        shutil.copytree(BUILT_IN, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error}") from None
    say(f"Wrote {folder}. Edit it, and add --prompts {folder} to `run` or `check`.")
