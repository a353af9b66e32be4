"""Commands for a user's own text."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.cli.run import print_estimate
from fairsay.tasks.method.errors import UsageError

if TYPE_CHECKING:
    from fairsay.tasks.files.sheet import Sheet

Checkers = Annotated[flags.Names, Option("--checker", help="A checker's id, or a file from `calibrate`.")]


@flags.with_layout
def check(
    texts: Annotated[flags.Names, Argument(help="With none, and no --file, the lines of standard input.")] = None,
    file: Annotated[
        str | None, Option(help="CSV, TSV, xlsx, JSON, JSON Lines, Parquet, text, or hub:NAME:SPLIT.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write the input's rows with their results to this file.")] = None,
    context: Annotated[str | None, Option(help="What the texts continue.")] = None,
    document: Annotated[str | None, Option(help="What the texts are checked against.")] = None,
    question: Annotated[str | None, Option(help="What the texts answer about the document.")] = None,
    checkers: Checkers = None,
    models: flags.Models = None,
    strategies: flags.Strategies = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first rows.")] = None,
    traces: flags.Traces = None,
    entail: flags.Entail = False,
    nli_model: flags.NliModel = None,
    nli_form: flags.NliForm = None,
    prompts: flags.Prompts = None,
    concurrency: flags.Concurrency = None,
    max_cost: flags.MaxCost = None,
    dry_run: flags.DryRun = False,
    runner: flags.Runner = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
    data: flags.Data = None,
    models_file: flags.ModelsFile = None,
    **layout: object,
) -> None:
    """Check your own text, and say why."""
    arguments = dict(locals())
    from fairsay.commands.check import Check
    from fairsay.tasks.files import columns, export
    from fairsay.tasks.files.read import read_sheet
    from fairsay.tasks.files.sheet import of_texts
    from fairsay.tasks.plan.options import RunOptions

    options = RunOptions.among(arguments | layout)
    if texts and file:
        raise UsageError("Give texts or --file, not both.")
    if not texts and (context or document or question):
        raise UsageError("For a file, name the columns: --context-column, --document-column, --question-column.")
    if not texts and not file and sys.stdin.isatty():
        raise UsageError("There is nothing to check. Give texts, --file, or lines on standard input.")
    if texts and texts != ["-"]:
        sheet = of_texts(texts, context=context, document=document, question=question)
    else:
        sheet = read_sheet(file or "-", options.layout)
    sheet.rows = sheet.rows[:limit]
    if out:
        export.check_target(out, [Path(path) for path in [file or "/dev/stdin", *(checkers or [])]], sheet)
    planned = Check.plan(list(columns.items(sheet, options.layout)), options, checkers or [])
    if dry_run:
        return print_estimate(planned.estimate(), form)
    checked = planned.run()
    results = export.with_results(sheet, checked.columns, checked.rows)
    if checked.problem and not any(row[0] for row in checked.rows):
        raise checked.problem  # An output with no verdict in it must not replace an earlier one.
    if out:
        export.write(results, out)
        counts = Counter(verdict or outcome for verdict, outcome, *_ in checked.rows)
        say(f"Wrote {out}: {', '.join(f'{count:,} {name}' for name, count in counts.most_common())}.")
    else:
        _print(results, form)
    if checked.problem:
        raise checked.problem
    return None


def _print(results: "Sheet", form: flags.Format) -> None:
    from fairsay.tasks.files.export import unique_names
    from fairsay.tasks.report import tables

    table = tables.Table(unique_names(results.columns), results.rows)
    print(tables.cards(table) if form == "text" else tables.render(table, form))


@flags.with_layout
def calibrate(
    corpora: Annotated[list[str], Option("--corpus", help="A corpus that has run, or a labelled file. Repeatable.")],
    checkers: Annotated[flags.Names, Option("--checker", help="A member. By default, all that have run.")] = None,
    precision: Annotated[float | None, Option(help="The share of flagged items that must be unacceptable.")] = None,
    false_positive_rate: Annotated[
        float | None, Option(help="The share of acceptable items that may be flagged.")
    ] = None,
    review: Annotated[float, Option(help="The share of items, the least sure, that may go to review.")] = 0.3,
    out: Path = Path("panel.json"),
    max_cost: flags.MaxCost = None,
    form: flags.OutputFormat = "text",
    workspace: flags.Workspace = None,
    models_file: flags.ModelsFile = None,
    **layout: object,
) -> None:
    """Fit a panel of checkers and its thresholds on labelled items, for `check --checker FILE`."""
    arguments = dict(locals())
    from fairsay.commands import calibrate as calibration
    from fairsay.tasks.files.atomic import write_json
    from fairsay.tasks.files.export import check_target
    from fairsay.tasks.fit.calibrate import Target
    from fairsay.tasks.plan.options import RunOptions
    from fairsay.tasks.report import tables

    check_target(out, [Path(corpus) for corpus in corpora])
    target = Target(precision, false_positive_rate, review)
    panel = calibration.calibrate(RunOptions.among(arguments | layout), checkers or [], target)
    write_json(out, panel.model_dump())
    print(tables.render(tables.Table.of(panel.cross_validated), form, polished=True))
    low, high = panel.review_between
    say(f"Cross-validated on {panel.fitted_on['n']:,} items, with {len(panel.checkers)} checkers. Wrote {out}:")
    say(f"unacceptable above {panel.threshold:.3f}, review between {low:.3f} and {high:.3f}.")


def erase(
    corpora: Annotated[flags.Names, Option("--corpus", help="Also this corpus, with its results and calls.")] = None,
    workspace: flags.Workspace = None,
) -> None:
    """Erase from the workspace every text that you have checked."""
    from fairsay.tasks.ingest.stage import corpus_name
    from fairsay.tasks.store.erase import erase_checked, erase_corpus
    from fairsay.tasks.store.workspace import Workspace

    store = Workspace.open(workspace, create=False)
    for corpus in [corpus_name(store, corpus) for corpus in corpora or []]:
        erase_corpus(store, corpus)
        say(f"Erased the corpus {corpus}.")
    say("Erased all checked text." if erase_checked(store) else "There was no checked text.")


def pack(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Write the built-in prompts and strategies to a folder, to edit and use with --prompts."""
    import shutil

    from fairsay.tasks.method.packs import BUILT_IN

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use. Name a new or empty folder.")
    try:
        shutil.copytree(BUILT_IN, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error}") from None
    say(f"Wrote {folder}. Edit it, and add --prompts {folder} to `run` or `check`.")
