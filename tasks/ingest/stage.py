"""A corpus into the workspace: always whole, and versioned by its content."""

import csv
import logging
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

from fairsay.tasks.files import columns
from fairsay.tasks.files.layout import HUB, Layout
from fairsay.tasks.files.read import read_sheet
from fairsay.tasks.ingest import sources
from fairsay.tasks.ingest.catalogue import DATA, catalogue
from fairsay.tasks.method.errors import UsageError, first_line
from fairsay.tasks.method.hashing import digest, file_sha256
from fairsay.tasks.method.vocabulary import Item
from fairsay.tasks.store import database, rows
from fairsay.tasks.store.schemas import SCHEMAS
from fairsay.tasks.store.selection import Selection, corpus_group
from fairsay.tasks.store.workspace import Workspace

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent
_GIVEN = {name: SCHEMAS["items"][name] for name in [*Item.__dataclass_fields__, "kind"]}
_UNREADABLE = (ValueError, TypeError, OSError, EOFError, csv.Error, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def corpus_name(workspace: Workspace, corpus: str) -> str:
    """A file goes by its name, extension included, so it cannot be taken for a corpus of the catalogue."""
    if corpus in catalogue() or corpus.startswith(HUB):
        return corpus
    name = Path(corpus).name
    return f"./{name}" if name in catalogue() else name


def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout) -> bool:
    """Whether there was anything to do."""
    if corpus == "sample":
        return _ingest_own(workspace, corpus, str(DATA / "sample.jsonl"), Layout())
    if corpus not in catalogue():
        return _ingest_own(workspace, corpus_name(workspace, corpus), corpus, layout)
    try:
        path = sources.locate(corpus, catalogue()[corpus], data, workspace, download=not _is_stored(workspace, corpus))
    except UsageError:
        if _is_stored(workspace, corpus):
            return False
        raise
    fingerprint = digest(file_sha256(path), _code())
    if workspace.has("items", corpus_group(corpus), fingerprint):
        return False
    try:
        store(workspace, corpus, fingerprint, import_module(f"{__package__}.corpora.{corpus}").read(path))
    except LookupError as error:
        raise UsageError(f"Cannot read {path} as the corpus {corpus!r}: it lacks or misuses {error}.") from None
    except _UNREADABLE as error:
        raise UsageError(f"Cannot read {path} as the corpus {corpus!r}: {first_line(error)}.") from None
    if catalogue()[corpus].checksum not in ("", checksum(workspace, corpus)):
        log.warning("The items in %s are not exactly those of %r that the papers' figures rest on.", path, corpus)
    return True


def _ingest_own(workspace: Workspace, name: str, source: str, layout: Layout) -> bool:
    content = time.time() if source.startswith(HUB) else file_sha256(Path(source))  # The hub has a cache of its own.
    fingerprint = digest(content, layout.model_dump(), _code())
    if workspace.has("items", corpus_group(name), fingerprint):
        return False
    store(workspace, name, fingerprint, columns.labelled(read_sheet(source, layout), layout))
    return True


def _is_stored(workspace: Workspace, name: str) -> bool:
    return workspace.current("items", corpus_group(name)) is not None


def store(workspace: Workspace, name: str, fingerprint: str, items: Iterable[Item]) -> None:
    with workspace.guard(), database.scratch() as db:
        given = ({**vars(item), "kind": item.kind, "slices": sorted(item.slices.items())} for item in items)
        rows.load(db, "given", _GIVEN, given)
        if not db.sql("from given limit 1").fetchall():
            raise UsageError(f"The corpus {name!r} has no items.")
        db.execute(f"set variable corpus = {database.literal(name)}")
        with workspace.publish("items", corpus_group(name), fingerprint) as draft:
            database.copy(db, (_HERE / "items.sql").read_text(encoding="utf-8"), draft)


def select(workspace: Workspace, name: str, limit: int | None) -> Selection:
    with workspace.guard(), database.connect() as db:
        path = _part(workspace, name)
        query = f"select any_value(version), list(distinct kind), max(rank) from {database.read(path)}"
        [(version, kinds, last_rank)] = db.sql(query).fetchall()
    return Selection(name, version, path, frozenset(kinds), limit if limit and limit <= last_rank else None)


def checksum(workspace: Workspace, name: str) -> str:
    """Of texts and labels, whatever their order, spacing and slices."""
    content = r"regexp_replace(concat_ws('|', gold, context, document, question, text), '\s', '', 'g')"
    query = f"select sha256(string_agg({content}, '|' order by {content})) from {database.read(_part(workspace, name))}"
    with database.connect() as db:
        return str(db.sql(query).fetchall()[0][0])


def _part(workspace: Workspace, name: str) -> Path:
    if (part := workspace.current("items", corpus_group(name))) is None:
        raise UsageError(f"The corpus {name!r} is not in the workspace.")
    return part.path


@cache
def _code() -> list[str]:
    """Hashes of the code that reads corpora and users' files."""
    paths = [*_HERE.rglob("*"), *(_HERE.parent / "files").rglob("*")]
    return [file_sha256(path) for path in sorted(paths) if path.suffix in (".py", ".sql")]
