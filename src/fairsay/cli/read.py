"""Commands that read a workspace."""

from typing import Annotated

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.plan.options import RunOptions


@flags.with_options("checkers", "workspace", "models_file")
def table(
    options: RunOptions,
    name: Annotated[str, Argument(help="unilc_table1 to unilc_table4, stereoset_table1, scores, or any other view.")],
    models: Annotated[flags.Names, Option("--model", help="Only this model's rows. Repeatable.")] = None,
    parser: flags.Parser = None,
    run: Annotated[str | None, Option(help="Only this run's checkers and items: its id, or `last`.")] = None,
    published: Annotated[
        bool, Option("--published", help="Add the paper's rows, the trivial baseline and departures.")
    ] = False,
    labels: flags.Labels = None,
    intervals: Annotated[bool, Option("--intervals", help="Add 95% intervals to one of the papers' tables.")] = False,
    form: flags.OutputFormat = "text",
) -> None:
    """Print one of the papers' tables, or any view."""
    from fairsay.commands.results import Results
    from fairsay.tasks.report import latex, tables

    found = Results(options, parser, flags.parse_labels(labels)).table(name, models or [], run, published, intervals)
    print(latex.render(found) if form == "latex" else tables.render(found, form, polished=True))
    if not found.rows:
        say(f"{name} has no rows yet.")


def sql(
    query: Annotated[str | None, Argument(help="DuckDB SQL over the workspace's views.")] = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
) -> None:
    """Query the workspace. With no query, open a shell."""
    from fairsay.cli.shell import shell
    from fairsay.store.workspace import Workspace
    from fairsay.tasks.report import queries, tables
    from fairsay.tasks.score import views

    store = Workspace.open(workspace, create=False)
    with views.connect(store) as connection:

        def show(query: str) -> None:
            print(tables.render(queries.ad_hoc(store, connection, query), form))

        if query is None:
            shell(show, queries.view_names(connection))
        else:
            show(query)
