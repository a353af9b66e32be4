"""One file through `check`, from its path to its checked copy."""

import json
import logging
from collections import Counter
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from fairsay.checking import output, recorded
from fairsay.checking.cached import Evaluate
from fairsay.checking.check import Check
from fairsay.checking.checked_files import CheckedFile
from fairsay.core.atomic import write_json
from fairsay.core.errors import FairsayError, UsageError
from fairsay.core.hashing import digest
from fairsay.files import export, patterns
from fairsay.files.earlier import OccupiedError
from fairsay.files.read import read_sheet
from fairsay.plan.chosen import Chosen
from fairsay.plan.deployed import CheckOptions
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

OUTPUTS = "outputs.json"  # In `private/`: for the path of each checked copy, a digest of how it was checked.


def find_files(options: CheckOptions) -> dict[Path, Path]:
    """Map each file that the options name to its output."""
    private = Workspace.open(options.workspace).private()
    return patterns.with_outputs(options.file, options.out, private.root / "files")


def check_file(file: Path, out: Path, options: CheckOptions, evaluate: Evaluate) -> CheckedFile:
    """Check a file and write its copy. A failure is in the result, so that the other files go on."""
    result = CheckedFile(file)
    try:
        sheet = read_sheet(str(file), options.layout)
        _make_folder(out.parent)
        export.check_target(out, [file, *(Path(name) for name in [*options.checkers, options.escalate] if name)], sheet)
        explain = None if options.explain == "auto" else options.explain
        check = recorded.plan(sheet, options, explain, options.explainer or None)
        private = Workspace.open(options.workspace).private()
        out = _place(out, check, _written(private), is_named=patterns.names_a_file(options.out))
        result.account = recorded.run(check, evaluate, keep_loaded=True)
        result.checker, result.problem = _describe(check.chosen), check.problem
        result.counts = Counter((row["verdict"], row.get("reason"), row["outcome"]) for row in check.results)
        result.for_review = sum(bool(row.get("review", not row["verdict"])) for row in check.results)
        if not check.has_failed:  # An output with no verdict in it must not replace an earlier one.
            with private.guard(), private.lock("outputs"):
                output.write(check, out)
                write_json(private.root / OUTPUTS, _written(private) | {str(out): _how(check)})
            result.out = out
    except FairsayError as error:
        result.problem = error
    return result


def _describe(chosen: Chosen) -> str:
    """Name the checkers with their models and ids, and the model that explains."""
    names = [f"{checker.strategy} ({checker.model}, id {checker.id})" for checker in chosen.checkers.values()]
    explaining = dict.fromkeys(checker.model for checker in chosen.explainers.values())
    clauses = [f"explained by {' and '.join(explaining)}"] if explaining else []
    return ", ".join([" and ".join(names) or "no checker", *clauses])


def _place(out: Path, check: Check, written: dict[str, str], *, is_named: bool) -> Path:
    """Choose where the copy goes.

    Unless the user has named that file, the copy takes another name rather than replace the copy of another file, the
    verdicts of another checker, or labels that it cannot keep.
    """
    how = _how(check)
    if is_named:
        output.require_room(check, out)
        if out.exists() and written.get(str(out), how) != how:
            log.warning("Replacing %s, which holds the verdicts of another checker or file.", out)
        return out
    others = (patterns.tagged(out, f"{how}-{number}" if number else how) for number in count())
    for path in chain([out], others):
        with suppress(OccupiedError):
            if not path.exists() or written.get(str(path), how) == how:
                output.require_room(check, path)
                break
    return path


def _how(check: Check) -> str:
    """Hash which file is checked, and all that decides its verdicts."""
    ids = sorted(checker.id for checker in check.chosen.asked)
    explains = check.chosen.explain if check.chosen.explainers else None
    return digest(check.sheet.source, ids, explains, check.options.layout.model_dump(exclude_defaults=True), length=8)


def _written(private: Workspace) -> dict[str, str]:
    record = private.root / OUTPUTS
    return dict(json.loads(record.read_bytes())) if record.exists() else {}


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
