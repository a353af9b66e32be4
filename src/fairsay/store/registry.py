"""The workspace's records of checkers."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import ValidationError

from fairsay.checkers.checker import Checker
from fairsay.core.errors import describe, unknown
from fairsay.data import BUILT_IN_FILES
from fairsay.store import database, rows
from fairsay.store.checker_folder import MANIFEST
from fairsay.store.checker_records import CheckerRecord, StepRecord
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)


def register(workspace: Workspace, checkers: Iterable[Checker]) -> None:
    """Record the checkers that the workspace does not have yet."""
    for checker in checkers:
        if workspace.current("checkers", checker.id) is None:
            with workspace.guard(), workspace.publish("checkers", checker.id, "record") as draft:
                rows.write(draft, SCHEMAS["checkers"], [CheckerRecord.of(checker).as_row()])


def records(workspace: Workspace) -> list[CheckerRecord]:
    """Read every checker's record. One that this release does not understand is left out, with a warning."""
    paths = [part.path for part in workspace.parts("checkers")]
    found = []
    with workspace.guard(), database.shared() as db:
        for row in rows.select(db, f"from {database.read(*paths)}") if paths else []:
            try:
                found.append(CheckerRecord.from_row(row))
            except ValidationError as error:
                log.warning(
                    "The checker %s cannot be read, and is left as it is: %s.", row["checker_id"], describe(error)
                )
    return found


def parts(workspace: Workspace) -> Iterator[Checker]:
    """Yield every recorded checker after its members at every depth. No model is resolved or loaded."""
    for record in records(workspace):
        yield from _with_fit_passed_down(record.build(StepRecord.stand_in)).walk()


def _with_fit_passed_down(checker: Checker) -> Checker:
    """Count each member as fitted on what its whole was, so that the member's rows already carry that mark."""
    members = (replace(member, fitted_items=member.fitted_items + checker.fitted_items) for member in checker.members)
    return replace(checker, members=tuple(map(_with_fit_passed_down, members)))


def find(workspace: Workspace, given: str) -> CheckerRecord:
    """Return the record of the one checker whose id starts with `given`."""
    stored = records(workspace)
    matches = [record for record in stored if record.checker_id.startswith(given)]
    if len(matches) != 1:
        ids = [record.checker_id for record in stored[:20]]
        own = ["a file from `train` or `calibrate`", f"a folder with a {MANIFEST}"]
        raise unknown("checker", given, [*BUILT_IN_FILES, *own, *ids])
    return matches[0]
