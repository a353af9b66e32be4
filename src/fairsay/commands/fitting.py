"""What `calibrate` and `train` refuse before they start."""

from pathlib import Path

from fairsay.tasks.files.export import check_target
from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.plan.options import RunOptions


def check_places(options: RunOptions, out: Path, teacher: str | None = None) -> None:
    """Refuse a fit with no corpus, or with an output that is an input or cannot be written."""
    if not options.corpora:
        raise UsageError("Name the items to fit on with --corpus.")
    check_target(out, [Path(name) for name in [*options.corpora, *options.checkers, teacher] if name])
