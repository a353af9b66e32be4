"""Running what `check`, `calibrate` and `train` have to judge."""

import logging
import uuid
from typing import Any

from fairsay.checking.cached import Work
from fairsay.plan.study import require_runner
from fairsay.tasks.run.state import Run

log = logging.getLogger(__name__)

FEW = 100  # Up to this many texts, starting Prefect would take longer than it is worth.


def evaluate(work: Work[Any]) -> Run:
    """Judge a few texts at once. More get an estimate first, and run as a Prefect flow."""
    require_runner(work.options)
    if work.options.runner == "local" and not work.has_more_than(FEW):
        return work.run(str(uuid.uuid4()))
    from fairsay.deployments.session import prefect_api

    with prefect_api(work.workspace, ["fairsay.flows.check"]):
        from fairsay.flows.check import check

        run = check(work, work.options)
    log.info("%s.", run.account.summary)
    return run
