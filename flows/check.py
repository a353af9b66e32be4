"""A user's own text through its checkers. The text is never among Prefect's parameters."""

from typing import Any

from fairsay.checking.cached import Work
from fairsay.checking.task import in_this_flow
from fairsay.plan.options import RunOptions
from fairsay.tasks.run.flow import fairsay_flow
from fairsay.tasks.run.state import Run


@fairsay_flow("check", lambda: "check your text", validate_parameters=False)
def check(work: Work[Any], options: RunOptions) -> Run:
    """Take the items of `check`, `calibrate` or `train` through their checkers. `options` are shown in the UI."""
    return in_this_flow(work)
