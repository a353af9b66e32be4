"""Commands that say what the results mean."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.core.words import counted
from fairsay.files.text import printable
from fairsay.plan.options import RunOptions

CheckerName = Annotated[
    str, Argument(help="A checker's id or its start, its file, its name or its model's. Or a file that `check` wrote.")
]
Intervals = Annotated[bool, Option("--intervals", help="Has no effect: this command always shows 95% intervals.")]


@flags.with_options("workspace", "models_file")
def compare(
    options: RunOptions,
    a: CheckerName,
    b: CheckerName,
    metric: Annotated[
        Literal["accuracy", "f1", "macro-f1", "auc", "recall"] | None,
        Option(help="The figure to compare. [default: accuracy]"),
    ] = None,
    false_positive_rate: Annotated[
        float | None,
        Option(help="With --metric recall: use the threshold that flags at most this share of the acceptable items."),
    ] = None,
    corpora: Annotated[flags.Names, Option("--corpus", help="Only this corpus, as tables name it. Repeatable.")] = None,
    parser: flags.Parser = None,
    flipped: Annotated[int, Option(min=0, help="How many items with differing verdicts to list. JSON lists all.")] = 5,
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse",
            help="Exit with status 4 if B is worse than A beyond noise, or cannot be compared where A has results.",
        ),
    ] = False,
    form: flags.OutputFormat = "text",
) -> None:
    """Test whether two checkers differ on their shared items. The difference is A's figure minus B's.

    Given two files that `check` wrote, test whether B has more flagged rows than A.
    """
    from fairsay.commands.results import Results

    sides, comparison = Results(options, parser).compare(a, b, metric, false_positive_rate, corpora or [])
    for side, checker in sides.items():
        say(f"{side}: {checker}")
    if comparison.results:
        _print_comparison(comparison.results, comparison.summary(), flipped, form)
    comparison.conclude(fail_if_worse=fail_if_worse)


def _print_comparison(results: list[dict[str, Any]], summary: list[str], most_flipped: int, form: str) -> None:
    """Print the table. In any form but text, which is for people, the summary goes to stderr."""
    from fairsay.tasks.report.tables import Table, render

    rows = [{name: cell for name, cell in result.items() if name != "flipped" or form == "json"} for result in results]
    print(render(Table.of(rows), form, polished=True))
    if form != "text":
        say("\n".join(summary))
        return
    print("", *map(printable, summary), sep="\n")
    for result in results:
        if most_flipped and (items := result.get("flipped")):
            flips = counted(len(items), "verdict flips", "verdicts flip")
            print(f"\n{flips} on {printable(result['corpus'])} under the {result['parser']} parser:")
            print(render(Table.of(items[:most_flipped]), form))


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
