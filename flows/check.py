"""The study's stages over a user's own text. The text is in the workspace, and never in Prefect's parameters."""

from prefect import flow
from prefect.runtime import flow_run

from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.private import Work
from fairsay.tasks.run.state import Run
from fairsay.tasks.run.task import WITH_PREFECT


@flow(name="check", flow_run_name="check your text", validate_parameters=False, persist_result=False)
def check(work: Work, options: RunOptions) -> Run:
    """Take the items of `check`, `calibrate` or `train` through their checkers."""
    return work.run(str(flow_run.id), options, WITH_PREFECT)
