"""Commands that say what the results mean."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.tasks.files.text import printable
from fairsay.tasks.plan.options import RunOptions

CheckerName = Annotated[str, Argument(help="A checker's id or the start of one, its file, quick, or its model's name.")]
Intervals = Annotated[bool, Option("--intervals", help="Show 95% intervals, as is always done here.")]


@flags.with_options("workspace", "models_file")
def compare(
    options: RunOptions,
    a: CheckerName,
    b: CheckerName,
    parser: flags.Parser = None,
    flipped: Annotated[int, Option(min=0, help="How many flipped items to list. JSON has all.")] = 5,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with status 4 if B is worse than A beyond noise.")
    ] = False,
    form: flags.OutputFormat = "text",
) -> None:
    """Test whether two checkers differ on their shared items."""
    from fairsay.commands.results import Results
    from fairsay.tasks.report import tables

    comparison = Results(options, parser).compare(a, b)
    for side, checker in comparison.sides.items():
        say(f"{side}: {checker}")
    flips = [] if form == "json" else [(result, result.pop("flipped")) for result in comparison.results]
    print(tables.render(tables.Table.of(comparison.results), form, polished=True))
    for result, items in flips if form == "text" and flipped else []:
        if items:
            print(f"\n{len(items)} verdicts flip on {printable(result['corpus'])} under the {result['parser']} parser:")
            print(tables.render(tables.Table.of(items[:flipped]), form))
    if fail_if_worse:
        comparison.fail_if_worse()


@flags.with_options("checkers", "workspace", "models_file")
def report(
    options: RunOptions,
    out: Path = Path("fairsay-report.html"),
    labels: flags.Labels = None,
    intervals: Intervals = False,
    parser: flags.Parser = None,
) -> None:
    """Write one HTML file that says which checker is best, with the tables, the figures and every error."""
    from fairsay.commands.results import Results

    say(f"Wrote {Results(options, parser, flags.parse_labels(labels)).report(out)}.")


@flags.with_options("checkers", "workspace", "models_file")
def figures(
    options: RunOptions,
    out: Annotated[Path, Option(help="A folder.")] = Path("figures"),
    form: Annotated[Literal["pdf", "png", "svg"], Option("--format")] = "pdf",
    labels: flags.Labels = None,
    intervals: Intervals = False,
    parser: flags.Parser = None,
) -> None:
    """Write the papers' figures, accuracy against cost, and the threshold curve."""
    from fairsay.commands.results import Results

    for path in Results(options, parser, flags.parse_labels(labels)).figures(out, form):
        say(f"Wrote {path}.")
