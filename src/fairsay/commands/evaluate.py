"""Items through checkers, apart from the benchmark: what `check`, `calibrate` and `train` share."""

import logging
import uuid

from fairsay.deployments.session import prefect_api
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.plan.study import require_runner
from fairsay.tasks.run.private import Work
from fairsay.tasks.run.stages import WITHOUT_PREFECT
from fairsay.tasks.run.state import Run
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

FEW = 100  # Up to this many texts, starting Prefect would take longer than it is worth.


def evaluate(work: Work, options: RunOptions, workspace: Workspace) -> Run:
    """Run the stages: at once for a few texts, and for more as a Prefect flow, after an estimate."""
    require_runner(options)
    if work.size <= FEW and options.runner == "local":
        return work.run(str(uuid.uuid4()), options, WITHOUT_PREFECT)
    log.info("%s", work.estimate().forecast)
    with prefect_api(workspace, ["fairsay.flows.check"]):
        from fairsay.flows.check import check

        run = check(work, options)
    log.info("%s.", run.account.summary)
    return run
