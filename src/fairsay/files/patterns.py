"""The files that a pattern matches, and where the checked copy of each goes."""

import glob
import os
from itertools import takewhile
from pathlib import Path

from more_itertools import duplicates_everseen

from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.files import export

MARK = ".checked"


def with_outputs(pattern: str, out: str, usual_folder: Path) -> dict[Path, Path]:
    """Map each file that matches to its output. Subfolders are kept, so that no two outputs are the same."""
    given, chosen = Path(pattern).expanduser().absolute(), Path(out).expanduser().absolute()
    is_one_file = given.is_file()
    if names_a_file(out):
        if not is_one_file:
            raise UsageError(f"{pattern} is not one file, so --out must be a folder.")
        return {given: chosen}
    if given.is_dir():
        raise UsageError(f"{pattern} is a folder. For all of its files, give {Path(pattern, '*')}.")
    base = Path(*takewhile(lambda part: is_one_file or not glob.has_magic(part), given.parts[:-1]))
    folder = chosen if out else usual_folder / digest(str(base))[:8]
    outputs = {
        path: folder / path.parent.relative_to(base) / _output_name(path)
        for path in ([given] if is_one_file else sorted(base.glob(str(given.relative_to(base)))))
        if is_one_file or _is_input(path)
    }
    for shared in duplicates_everseen(outputs.values()):
        raise UsageError(f"Two files would both be written to {shared}. Rename one.")
    return outputs


def names_a_file(out: str) -> bool:
    """Tell whether the user has named the output itself, and not its folder."""
    return export.has_format(Path(out)) and not out.endswith(("/", os.sep))


def tagged(out: Path, tag: str) -> Path:
    """Return another name for an output of `with_outputs`, which patterns also pass over."""
    return out.with_name(f".{tag}{MARK}".join(out.name.rsplit(MARK, 1)))


def _is_input(path: Path) -> bool:
    """A pattern passes over our own outputs, hidden files, and those by which Excel locks a workbook."""
    return path.is_file() and MARK not in path.suffixes[:-1] and not path.name.startswith((".", "~$"))


def _output_name(path: Path) -> str:
    if export.has_format(path) and not export.is_page(path) and path.suffix.lower() != ".gz":
        return f"{path.stem}{MARK}{path.suffix}"
    return f"{path.name}{MARK}.csv"
