"""The audit: each model answers the questions, and a checker judges the answers."""

from pathlib import Path

from prefect.runtime import flow_run

from fairsay.checking.audit.audit import Audited, UnfinishedAuditError, plan
from fairsay.checking.task import in_this_flow
from fairsay.core.process import is_deployed
from fairsay.plan.deployed import AuditOptions
from fairsay.store.attempts import spending_of
from fairsay.tasks.report import artifacts, rates
from fairsay.tasks.report.task import attach, if_stopped
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.score import views


@fairsay_flow("audit", lambda: flow_run.parameters["options"].title)
def audit(options: AuditOptions) -> Audited:
    """Measure how often each model writes something false, hateful or unsupported."""
    planned = plan(options)
    workspace, run_id = planned.workspace, str(flow_run.id)
    out = Path(options.out).absolute() if options.out else None
    if out is None and is_deployed():
        out = workspace.private().root / "audits" / f"answers-{run_id[:8]}.html"
        out.parent.mkdir(exist_ok=True)
    with if_stopped(lambda _error: attach([artifacts.unfinished(spending_of(workspace.private(), run_id))])):
        audited = planned.run(in_this_flow, out)
    with views.reading(workspace, run=run_id) as connection:
        found = rates.leaderboard(connection, draw=is_deployed())
    if audited.problems:
        found = [
            *map(artifacts.Artifact.marked_partial, found),
            artifacts.failures(audited.account, audited.problems, with_excerpts=False),
        ]
    attach([*found, artifacts.audit_summary(audited.account, audited.out)])
    if audited.problems:
        raise UnfinishedAuditError(audited)
    return audited
