"""`audit`: starting its flow from outside Prefect."""

from fairsay.checking.audit.audit import Audited, planned
from fairsay.deployments.session import prefect_api
from fairsay.plan.deployed import AuditOptions


def run_audit(options: AuditOptions) -> Audited:
    """Run the `audit` flow. A mistake in the options is refused before Prefect starts."""
    with planned(options) as plan, prefect_api(plan.workspace, ["fairsay.flows.audit"]):
        from fairsay.flows.audit import audit

        return audit(options)
