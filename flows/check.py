"""The study's stages over a user's own text. The text is in the workspace, and never in Prefect's parameters."""

from prefect.runtime import flow_run

from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.private import Work
from fairsay.tasks.run.state import Run
from fairsay.tasks.run.task import WITH_PREFECT


@fairsay_flow("check", lambda: "check your text", validate_parameters=False)
def check(work: Work, options: RunOptions) -> Run:
    """Take the items of `check`, `calibrate` or `train` through their checkers."""
    return work.run(str(flow_run.id), options, WITH_PREFECT)
