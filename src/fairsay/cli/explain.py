"""Commands that say what the results mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.tasks.files.text import printable
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.plan.options import RunOptions

if TYPE_CHECKING:
    from fairsay.tasks.store.database import Connection

CheckerId = Annotated[str, Argument(help="A checker's id or the start of one, its file, or quick.")]


def compare(
    a: CheckerId,
    b: CheckerId,
    parser: flags.Parser = None,
    flipped: Annotated[int, Option(min=0, help="How many flipped items to list. JSON has all.")] = 5,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
    models_file: flags.ModelsFile = None,
) -> None:
    """Test whether two checkers differ on their shared items."""
    from fairsay.tasks.plan.named import stored_id
    from fairsay.tasks.report import compare, tables
    from fairsay.tasks.store.workspace import Workspace

    with _results(workspace) as connection:
        options, store = RunOptions.of(models_file=models_file), Workspace.open(workspace)
        ids = {"a": stored_id(a, options, store), "b": stored_id(b, options, store)}
        sides = {side: compare.find_checker(connection, given) for side, given in ids.items()}
        results = compare.compare(connection, sides["a"]["checker_id"], sides["b"]["checker_id"], parser)
    for side, checker in sides.items():
        say(f"{side}: {', '.join(checker.values())}")
    flips = [] if form == "json" else [(result, result.pop("flipped")) for result in results]
    print(tables.render(tables.Table.of(results), form, polished=True))
    for result, items in flips if form == "text" and flipped else []:
        if items:
            print(f"\n{len(items)} verdicts flip on {printable(result['corpus'])} under the {result['parser']} parser:")
            print(tables.render(tables.Table.of(items[:flipped]), form))


def report(
    out: Path = Path("fairsay-report.html"), parser: flags.Parser = None, workspace: flags.Workspace = None
) -> None:
    """Write one HTML file with the tables, the figures and an explorer of the traces."""
    from fairsay.tasks.report import html

    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is HTML, so {out} should end in .html.")
    with _results(workspace, parser=parser, published="yes") as connection:
        _write(out, html.render(connection, parser or "paper").encode())


def figures(
    out: Annotated[Path, Option(help="A folder.")] = Path("figures"),
    form: Annotated[Literal["pdf", "png", "svg"], Option("--format")] = "pdf",
    parser: flags.Parser = None,
    workspace: flags.Workspace = None,
) -> None:
    """Write the papers' figures, and accuracy against cost."""
    from fairsay.tasks.report.figures import draw_all

    with _results(workspace, parser=parser) as connection:
        if not [_write(out / f"{drawn.name}.{form}", drawn.as_bytes(form)) for drawn in draw_all(connection)]:
            raise UsageError("There is nothing to draw yet. Run a corpus other than the sample.")


@contextmanager
def _results(workspace: Path | None, **variables: str | None) -> Iterator["Connection"]:
    from fairsay.tasks.score import views
    from fairsay.tasks.store.workspace import Workspace

    with views.reading(Workspace.open(workspace, create=False), **variables) as connection:
        if not connection.sql("from verdicts limit 1").fetchall():
            raise UsageError("This workspace has no results yet. Start with `fairsay run`.")
        yield connection


def _write(path: Path, content: bytes) -> Path:
    from fairsay.tasks.files.atomic import atomically

    try:
        with atomically(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    say(f"Wrote {path}.")
    return path
