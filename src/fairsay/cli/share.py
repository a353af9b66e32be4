"""Commands that move results between workspaces, or remove them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, confirm

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.core.errors import UsageError
from fairsay.plan.options import RunOptions

if TYPE_CHECKING:
    from fairsay.store.erase_checkers import Loss


@flags.with_options("workspace", "models_file")
def export(
    options: RunOptions,
    out: Annotated[Path, Option(help="A .zip file.")],
    runs: Annotated[flags.Names, Option("--run", help="A run's id, or `last`. Repeatable. [default: all]")] = None,
) -> None:
    """Write runs to one file, with their settings, prompts, items and calls."""
    from fairsay.commands import share

    licences = share.export(options, runs or [], out)
    say(f"Wrote {out}. It holds the text of these corpora, under their licences:")
    for corpus, licence in licences.items():
        say(f"  {corpus}: {licence}")


@flags.with_options("workspace")
def import_(options: RunOptions, file: Annotated[Path, Argument(help="A file from `fairsay export`.")]) -> None:
    """Merge exported runs into the workspace. No model is needed."""
    from fairsay.commands import share

    imported = share.import_(options, file)
    say(f"Imported {imported.runs:,} new runs and {imported.calls:,} new calls, on {', '.join(imported.licences)}.")


@flags.with_options("workspace", "models_file")
def erase(
    options: RunOptions,
    corpora: Annotated[
        flags.Names, Option("--corpus", help="Also erase this corpus, with its results and calls.")
    ] = None,
    models: Annotated[
        flags.Names, Option("--model", help="Erase only this model's checkers, results and calls.")
    ] = None,
    checkers: Annotated[
        flags.Names, Option("--checker", help="Erase only this checker, and the calls that it alone uses.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="With --model or --checker, only say what would be erased.")
    ] = False,
) -> None:
    """Erase from the workspace every text that you have checked, or else a model or a checker."""
    from fairsay.plan.named import stored_ids
    from fairsay.store.erase import erase_checked, erase_corpus
    from fairsay.store.erase_checkers import erase_checkers
    from fairsay.store.workspace import Workspace
    from fairsay.tasks.ingest.splits import derived_corpora
    from fairsay.tasks.ingest.stage import corpus_name

    workspace = Workspace.open(options.workspace, create=False)
    if models or checkers:
        if corpora:
            raise UsageError("--corpus cannot be combined with --model or --checker. Erase one, and then the other.")
        ids = [checker_id for name in checkers or [] for checker_id in stored_ids(name, options, workspace)]
        is_erased = erase_checkers(workspace, models or [], ids, lambda loss: _agrees(loss, dry_run))
        say("Erased." if is_erased else "Nothing was erased.")
        return
    if dry_run:
        raise UsageError("--dry-run is for --model and --checker. Nothing was erased.")
    for corpus in [corpus_name(workspace, corpus) for corpus in corpora or []]:
        for name in [*derived_corpora(workspace, corpus), corpus]:
            erase_corpus(workspace, name)
        say(f"Erased the corpus {corpus}.")
    say("Erased all checked text." if erase_checked(workspace) else "There was no checked text.")


def _agrees(loss: "Loss", dry_run: bool) -> bool:
    """Say what would go, and ask if there is a person to ask."""
    price = "" if loss.cost is None else f", which cost {loss.cost:.4f}"
    say(f"This erases the checkers {', '.join(loss.checker_ids)}, and {loss.calls:,} stored calls{price}.")
    return not dry_run and (not sys.stdin.isatty() or confirm("Erase them?", err=True))
