"""The study's stages over a user's own text. The text is in the workspace, and never in Prefect's parameters."""

from prefect import flow
from prefect.runtime import flow_run

from fairsay.flows.study import run_checkers
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.private import Work
from fairsay.tasks.run.state import Run


@flow(name="check", flow_run_name="check your text", validate_parameters=False, persist_result=False)
def check(work: Work, options: RunOptions) -> Run:
    with Run.started(work.workspace, str(flow_run.id), options) as run, run.recorded(work.checkers, [work.selection]):
        for model in dict.fromkeys(checker.model for checker in work.checkers):
            own = [checker for checker in work.checkers if checker.model == model]
            run_checkers(run, model, own, [work.selection], [], keep_loaded=True)
    return run
