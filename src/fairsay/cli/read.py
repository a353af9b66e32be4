"""Commands that read a workspace."""

from typing import Annotated

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say


def table(
    name: Annotated[str, Argument(help="unilc_table1 to unilc_table4, stereoset_table1, scores, or any other view.")],
    models: Annotated[flags.Names, Option("--model", help="Only this model's rows. Repeatable.")] = None,
    parser: flags.Parser = None,
    run: Annotated[str | None, Option(help="Only this run's checkers and items: its id, or `last`.")] = None,
    published: Annotated[
        bool, Option("--published", help="Add the paper's rows, the trivial baseline and departures.")
    ] = False,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
) -> None:
    """Print one of the papers' tables, or any view."""
    from fairsay.tasks.report import queries, tables
    from fairsay.tasks.score import views
    from fairsay.tasks.store.workspace import Workspace

    with views.reading(
        Workspace.open(workspace, create=False), parser=parser, published="yes" if published else None
    ) as connection:
        found = queries.view(connection, name, models or [], parser, run)
    print(tables.render(found, form, polished=True))
    if not found.rows:
        say(f"{name} has no rows yet.")


def sql(
    query: Annotated[str | None, Argument(help="DuckDB SQL over the workspace's views.")] = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
) -> None:
    """Query the workspace. With no query, open a shell."""
    from fairsay.cli.shell import shell
    from fairsay.tasks.report import queries, tables
    from fairsay.tasks.score import views
    from fairsay.tasks.store.workspace import Workspace

    store = Workspace.open(workspace, create=False)
    with views.connect(store) as connection:

        def show(query: str) -> None:
            print(tables.render(queries.ad_hoc(store, connection, query), form))

        if query is None:
            shell(show, queries.view_names(connection))
        else:
            show(query)
