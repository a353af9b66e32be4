"""Commands that measure models."""

import sys
from typing import TYPE_CHECKING

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.plan.options import FIELDS, RunOptions

if TYPE_CHECKING:
    from fairsay.store.calls.meter import Account
    from fairsay.tasks.run.state import Run

_COUNTS = """
    select corpus, count(*) as n,
        countif(gold = 'unacceptable') as unacceptable, countif(gold = 'acceptable') as acceptable
    from items group by all order by all
"""


@flags.with_options(*FIELDS)
def run(
    options: RunOptions, dry_run: flags.DryRun = False, parser: flags.Parser = None, form: flags.OutputFormat = "text"
) -> None:
    """Measure models on labelled corpora, and print their scores.

    With no options, it runs every strategy on the built-in sample, with the default local model.
    """
    from fairsay.commands.run import estimate_study, run_study
    from fairsay.tasks.run.state import UnfinishedRunError

    if dry_run:
        estimate = estimate_study(options)
        print_estimate(estimate.account, form)
        if estimate.problem:
            raise estimate.problem
        return
    try:
        _print_scores(run_study(options), parser, form)
    except UnfinishedRunError as error:
        _print_scores(error.run, parser, form)
        raise


@flags.with_options("corpora", "split", "workspace", "data", "models_file", *flags.LAYOUT)
def ingest(options: RunOptions, form: flags.OutputFormat = "text") -> None:
    """Read corpora into the workspace without running a model. By default, all of the papers'."""
    from fairsay.commands.run import ingest_all
    from fairsay.plan.corpora import find_corpora
    from fairsay.plan.studies import find_study
    from fairsay.store.workspace import Workspace
    from fairsay.tasks.report import tables
    from fairsay.tasks.score import views

    papers = [corpus for name in ("unilc", "cot") for corpus in find_study(RunOptions(study=name)).corpora]
    corpora = find_corpora(options.corpora or papers, options)
    workspace = Workspace.open(options.workspace)
    ingested = ingest_all(workspace, corpora, options)
    with views.reading(workspace) as connection:
        print(tables.render(tables.fetch(connection, _COUNTS), form))
    if ingested.problem:
        raise ingested.problem


def print_estimate(account: "Account", form: flags.Format) -> None:
    """Print the calls, tokens and cost of each model and stage."""
    from fairsay.tasks.report import tables

    columns = ["model", "stage", "calls_cached", "calls_to_make", "tokens_in", "tokens_out", "cost"]
    rows = [(t.model, t.stage, t.reused, t.made, t.prompt_tokens, t.completion_tokens, t.cost) for t in account.tallies]
    print(tables.render(tables.Table(columns, rows), form))
    say(account.forecast)


def _print_scores(run: "Run", parser: str | None, form: flags.Format) -> None:
    from fairsay.cli.first_run import closing_words
    from fairsay.tasks.report import queries, tables
    from fairsay.tasks.score import views

    with views.reading(run.workspace, run=run.id, parser=parser) as connection:
        connection.execute("create temporary table metrics as from metrics")  # Each query would compute the view anew.
        scores = tables.fetch(connection, queries.SCORES)
        cascades = connection.sql(queries.CASCADES).fetchall() if run.options.given("escalate", "checkers") else []
        queries.warn_of_scores(connection)
        spread = {"repeats": run.options.repeats > 1, "wordings": len(run.options.packs) > 1}
        spreads = [queries.view(connection, name, [], parser, None) for name, is_asked in spread.items() if is_asked]
        further = queries.further_scores(connection)
        is_sample = form == "text" and {row["corpus"] for row in scores.records()} == {"sample"} and not run.problems
        closing = closing_words(connection) if is_sample else ""
    if (scores.rows or form == "json") and not (closing and sys.stdout.isatty()):
        print(tables.render(scores, form, polished=True))
    for table in spreads:
        say(f"\n{tables.render(table, 'text', polished=True)}\n")
    for title, table in further.items():
        say(f"\n{title}:\n{tables.render(table, 'text', polished=True)}\n")
    for checker_id, corpus, share, cost in cascades:
        price = "" if cost is None else f", and 1,000 items cost {cost:.4f}"
        say(f"The cascade {checker_id} escalates {share:.1%} of {corpus}{price}.")
    say(f"Run {run.id[:8]}: {run.account.summary}.")
    if closing:
        say(f"\n{closing}")
