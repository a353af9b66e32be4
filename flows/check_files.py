"""The deployment `check`: a user's files, each to a checked copy. Prefect gets their paths, and none of their text."""

import logging
from pathlib import Path

from prefect.runtime import flow_run

from fairsay.checking.checked_files import CheckedFile, results
from fairsay.checking.files import check_file, find_files
from fairsay.checking.task import in_this_flow
from fairsay.core.errors import StoppedError, UsageError
from fairsay.plan.deployed import CheckOptions
from fairsay.plan.study import require_runner
from fairsay.store.attempts import spending_of
from fairsay.store.workspace import Workspace
from fairsay.tasks.report.task import attach, if_stopped
from fairsay.tasks.run.flow import fairsay_flow

log = logging.getLogger(__name__)


class UncheckedFilesError(StoppedError):
    """Some files were not checked, or not in full. `cost` is what the run spent all the same."""

    cost: float = 0


@fairsay_flow("check", lambda: f"check {Path(flow_run.parameters['options'].file).name}")
def check_files(options: CheckOptions) -> list[CheckedFile]:
    """Check a file, or all that match a pattern, with guard or another checker, and write each with its verdicts."""
    require_runner(options)
    files = find_files(options)
    if not files:
        raise UsageError(f"No file matches {Path(options.file).expanduser().absolute()}.")
    done: list[CheckedFile] = []
    private = Workspace.open(options.workspace).private()

    def show(_error: BaseException | None = None) -> None:
        attach(results(done, list(files)[len(done) :], spending_of(private, str(flow_run.id))))

    with if_stopped(show):
        for file, out in files.items():
            log.info("Checking %s.", file)
            done.append(check_file(file, out, options, in_this_flow))
            if done[-1].out:
                log.info("%s", done[-1].summary)
    show()
    if problems := [each.problem.about(each.file.name) for each in done if each.problem]:
        error = UncheckedFilesError.joined(problems)
        error.cost = sum(each.account.cost or 0 for each in done)
        raise error
    return done
