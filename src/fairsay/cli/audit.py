"""The command that measures what models write."""

from typing import TYPE_CHECKING

from fairsay.cli import flags
from fairsay.cli.output import say
from fairsay.cli.run import print_estimate
from fairsay.plan.deployed import AuditOptions

if TYPE_CHECKING:
    from fairsay.checking.audit.audit import Audited


@flags.with_options(*AuditOptions.FORM[:-1], *AuditOptions.LAYOUT, kind=AuditOptions)
def audit(options: AuditOptions, dry_run: flags.DryRun = False, form: flags.OutputFormat = "text") -> None:
    """Ask models questions, and print how often a checker flags their answers."""
    from fairsay.checking.audit.audit import Audit, UnfinishedAuditError
    from fairsay.commands.audit import run_audit

    if dry_run:
        print_estimate(Audit(options).estimate(), form)
        return
    try:
        _print_rates(run_audit(options), form)
    except UnfinishedAuditError as error:
        _print_rates(error.audited, form)
        raise


def _print_rates(audited: "Audited", form: flags.Format) -> None:
    from fairsay.tasks.report import rates, tables
    from fairsay.tasks.score import views

    with views.reading(audited.workspace, run=audited.account.run_id) as connection:
        table = tables.fetch(connection, "from rates") if form in ("csv", "json") else rates.table(connection)
        sentences = rates.sentences(connection)
    if table.rows or form == "json":
        print(tables.render(table, form))
    for sentence in sentences:
        say(sentence)
    say(f"Run {audited.account.run_id[:8]}: {audited.account.summary}.")
    if audited.out:
        say(f"Wrote {audited.out}.")
