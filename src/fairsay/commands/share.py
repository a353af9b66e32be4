"""`export` and `import`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from fairsay.core.errors import UsageError
from fairsay.core.words import counted
from fairsay.files.export import check_target
from fairsay.plan.catalogue import catalogue
from fairsay.plan.corpora import named_corpora
from fairsay.plan.options import RunOptions
from fairsay.store.export import export_runs
from fairsay.store.workspace import Workspace
from fairsay.tasks.report.queries import find_run
from fairsay.tasks.run.imported import Imported, import_runs
from fairsay.tasks.score import views

log = logging.getLogger(__name__)


def export(options: RunOptions, runs: Sequence[str], out: Path) -> dict[str, str]:
    """Write the named runs, or all, to one file. Returns the licence of each corpus whose text is inside."""
    if out.suffix.lower() != ".zip":
        raise UsageError(f"An export is a zip file, so {out} should end in .zip.")
    check_target(out, [])
    workspace = Workspace.open(options.workspace, create=False)
    with views.reading(workspace) as connection:
        every_run = [run_id for (run_id,) in connection.sql("select run_id from runs").fetchall()]
        run_ids = [find_run(connection, name) for name in runs] or every_run
    licences = {name: corpus.licence for name, corpus in (catalogue() | named_corpora(options)).items()}
    manifest = export_runs(
        workspace, run_ids, out, lambda corpus: licences.get(corpus.partition(":")[0]) or "Not stated"
    )
    return manifest.licences


def import_(options: RunOptions, path: Path) -> Imported:
    """Merge an exported file into the workspace, and warn of conflicts."""
    imported = import_runs(Workspace.open(options.workspace), path)
    if imported.conflicts:
        log.warning(
            "Conflict: %s one reply here and another in %s. Both are kept, and the earlier counts.",
            counted(imported.conflicts, "call has", "calls have"),
            path,
        )
    return imported
