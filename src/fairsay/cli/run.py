"""Commands that measure models."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.tasks.method.errors import UsageError

if TYPE_CHECKING:
    from fairsay.tasks.calls.meter import Account
    from fairsay.tasks.run.state import Run


@flags.with_layout
def run(
    models: flags.Models = None,
    corpora: flags.Corpora = None,
    study: Annotated[Literal["unilc", "cot"] | None, Option(help="A paper's corpora, strategies and settings.")] = None,
    strategies: flags.Strategies = None,
    limit: flags.Limit = None,
    traces: flags.Traces = None,
    entail: flags.Entail = False,
    nli_model: flags.NliModel = None,
    nli_form: flags.NliForm = None,
    classifiers: Annotated[
        flags.Names, Option("--classifier", help="A Hugging Face text classifier. Repeatable.")
    ] = None,
    flag_labels: Annotated[flags.Names, Option("--flag-label", help="Its label that means unacceptable.")] = None,
    collection: Annotated[str | None, Option(help="Documents to retrieve from: climate, a file or a folder.")] = None,
    decider: Annotated[str | None, Option(help="A model that gives the verdict on the others' explanations.")] = None,
    ablations: Annotated[flags.Names, Option("--ablate", help="blank or swap the explanation. Repeatable.")] = None,
    prompts: flags.Prompts = None,
    concurrency: flags.Concurrency = None,
    max_cost: flags.MaxCost = None,
    dry_run: flags.DryRun = False,
    runner: flags.Runner = None,
    parser: flags.Parser = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
    data: flags.Data = None,
    models_file: flags.ModelsFile = None,
    **layout: object,
) -> None:
    """Measure models on labelled corpora, and print their scores.

    With no options: every strategy, on the sample, with the embedded model.
    """
    arguments = dict(locals())
    from fairsay.commands import run as launch
    from fairsay.tasks.plan.options import RunOptions
    from fairsay.tasks.run.state import UnfinishedRunError

    options = RunOptions.among(arguments | layout)
    if dry_run:
        account, problems = launch.estimate_study(options)
        print_estimate(account, form)
        if problems:
            raise UsageError("\n".join(problems))
        return
    try:
        _print_scores(launch.run_study(options), parser, form)
    except UnfinishedRunError as error:
        _print_scores(error.run, parser, form)
        raise


@flags.with_layout
def ingest(
    corpora: flags.Corpora = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
    data: flags.Data = None,
    **layout: object,
) -> None:
    """Read corpora into the workspace without running a model. By default, all of the papers'."""
    from fairsay.commands import run as launch
    from fairsay.tasks.ingest.catalogue import catalogue
    from fairsay.tasks.ingest.sources import data_folder
    from fairsay.tasks.plan.options import RunOptions
    from fairsay.tasks.plan.study import find_corpora
    from fairsay.tasks.report import tables
    from fairsay.tasks.score import views
    from fairsay.tasks.store.workspace import Workspace

    names = find_corpora(corpora or [name for name in catalogue() if name != "sample"])
    store = Workspace.open(workspace)
    _, problems = launch.ingest_all(store, names, data_folder(data), RunOptions.of(**layout).layout)
    with views.reading(store) as connection:
        counts = (
            "count(*) as n, countif(gold = 'unacceptable') as unacceptable, countif(gold = 'acceptable') as acceptable"
        )
        query = f"select corpus, {counts} from items group by all order by all"
        print(tables.render(tables.fetch(connection, query), form))
    if problems:
        raise UsageError("\n".join(problems))


def print_estimate(account: "Account", form: flags.Format) -> None:
    from fairsay.tasks.report import tables

    columns = ["model", "stage", "calls_cached", "calls_to_make", "tokens_in", "tokens_out", "cost"]
    rows = [(t.model, t.stage, t.reused, t.made, t.prompt_tokens, t.completion_tokens, t.cost) for t in account.tallies]
    print(tables.render(tables.Table(columns, rows), form))
    say(account.forecast)


def _print_scores(run: "Run", parser: str | None, form: flags.Format) -> None:
    from fairsay.tasks.report import queries, tables
    from fairsay.tasks.score import views

    with views.reading(run.workspace, run=run.id, parser=parser) as connection:
        scores = tables.fetch(connection, queries.SCORES)
    if scores.rows or form == "json":
        print(tables.render(scores, form, polished=True))
    say(f"Run {run.id[:8]}: {run.account.summary}.")
