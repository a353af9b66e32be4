"""The stages as Prefect's tasks."""

import logging

from prefect.runtime import flow_run

from fairsay.tasks.classify.task import classify
from fairsay.tasks.features.task import extract_features
from fairsay.tasks.generate.task import generate
from fairsay.tasks.parse.task import parse
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.retrieve.task import retrieve
from fairsay.tasks.run.private import Work
from fairsay.tasks.run.stages import Stages
from fairsay.tasks.run.state import Run
from fairsay.tasks.score.task import score
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

WITH_PREFECT = Stages(retrieve, extract_features, generate, classify, parse, score)


def in_this_flow(work: Work, options: RunOptions, _workspace: Workspace) -> Run:
    """Take a user's items through their checkers, as tasks of the flow that is running."""
    log.info("%s", work.estimate().forecast)
    return work.run(str(flow_run.id), options, WITH_PREFECT)
