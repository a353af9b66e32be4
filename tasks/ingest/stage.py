"""A corpus into the workspace: always whole, and versioned by its content."""

import csv
import logging
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from fairsay.core.errors import UsageError, first_line
from fairsay.core.hashing import code_digest, digest, file_sha256
from fairsay.core.vocabulary import Item, Split
from fairsay.data import DATA
from fairsay.files.layout import HUB, Layout, NamedCorpus
from fairsay.plan import sources
from fairsay.plan.catalogue import Corpus, catalogue
from fairsay.store import corpus_files, database, rows
from fairsay.store.schemas import SCHEMAS
from fairsay.store.selection import Selection, corpus_group, is_imported, is_spans
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.named import of_split, read_labelled, read_named

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent
_SAMPLE = DATA / "sample.jsonl"
_GIVEN = {name: SCHEMAS["items"][name] for name in [*Item.__dataclass_fields__, "kind"]}
_UNREADABLE = (ValueError, TypeError, OSError, EOFError, csv.Error, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def corpus_name(workspace: Workspace, corpus: str) -> str:
    """Return the name that a corpus has in the workspace, given that name or its file's path.

    A file goes by its name, extension included, or by more of its path where another file has taken that.
    """
    if corpus in catalogue() or corpus.startswith(HUB):
        return corpus
    path = Path(corpus).resolve()
    if name := corpus_files.find(workspace, path):
        return name
    taken = corpus_files.origins(workspace)
    if corpus in taken:
        return corpus
    name = f"./{path.name}" if path.name in catalogue() else path.name
    return corpus_files.new_name(path, taken) if name in taken else name


def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout) -> bool:
    """Store a corpus unless the workspace has it as it is now, and return whether there was anything to do."""
    with workspace.guard():
        name = corpus_name(workspace, corpus)
        for path in workspace.set_aside_damaged(["items"], corpus_group(name)):
            log.warning("items/%s was damaged, so %s is read again.", path.name, name)
    if isinstance(layout, NamedCorpus):
        return _ingest_named(workspace, corpus, layout)
    if corpus == "sample":
        return _ingest_table(workspace, corpus, str(_SAMPLE), file_sha256(_SAMPLE), Layout())
    if corpus in catalogue():
        return _ingest_built_in(workspace, corpus, data)
    if corpus.startswith(HUB):
        return _ingest_table(workspace, corpus, corpus, str(time.time()), layout)  # The hub has its own cache.
    if is_imported(workspace, corpus) and not Path(corpus).is_file():
        return False
    return _ingest_file(workspace, Path(corpus).resolve(), layout)


def _ingest_built_in(workspace: Workspace, corpus: str, data: Path | None) -> bool:
    try:
        path = sources.locate(corpus, catalogue()[corpus], data, workspace, download=not _is_stored(workspace, corpus))
    except UsageError:
        if _is_stored(workspace, corpus):
            return False
        raise
    fingerprint = digest(file_sha256(path), code_digest())
    if workspace.has("items", corpus_group(corpus), fingerprint):
        return False
    store(workspace, corpus, fingerprint, read_built_in(corpus, path))
    if catalogue()[corpus].checksum not in ("", checksum(workspace, corpus)):
        log.warning("The items in %s differ from the published %r, so scores may not match the papers'.", path, corpus)
    return True


def read_built_in(corpus: str, path: Path, split: Split = "test") -> list[Item]:
    """Read a file as the catalogue's `table` says, or else with the corpus's own module."""
    entry = catalogue()[corpus]
    try:
        if entry.table:
            items = read_named(NamedCorpus(file=str(path), **entry.table))
            items = of_split(items, split) if entry.train and not entry.train.files else items
        else:  # Only a corpus with training data is asked for another split.
            read = import_module(f"{__package__}.corpora.{corpus.replace('-', '_')}").read
            items = read(path) if split == "test" else read(path, split)
        return [_with_reasons(item, entry) for item in items]
    except LookupError as error:
        raise UsageError(f"Cannot read {path} as the corpus {corpus!r}: it lacks or misuses {error}.") from None
    except _UNREADABLE as error:
        raise UsageError(f"Cannot read {path} as the corpus {corpus!r}: {first_line(error)}.") from None


def _with_reasons(item: Item, entry: Corpus) -> Item:
    if not (entry.reason and item.gold):
        return item
    reasons = [entry.reason, *(entry.rules_out if item.gold == "acceptable" else [])]
    return replace(item, reason_labels=dict.fromkeys(reasons, item.gold))


def _ingest_named(workspace: Workspace, name: str, corpus: NamedCorpus) -> bool:
    paths = [Path(path) for path in (corpus.file, corpus.labels_file) if path and not path.startswith(HUB)]
    try:
        if missing := [path for path in paths if not path.is_file()]:
            if is_imported(workspace, name):
                return False
            raise UsageError(f"there is no file {missing[0]}.")
        from_hub = time.time() if corpus.file.startswith(HUB) or corpus.labels_file.startswith(HUB) else None
        return _ingest_table(workspace, name, corpus.file, digest([*map(file_sha256, paths)], from_hub), corpus)
    except UsageError as error:
        raise error.prefixed(f"[corpora.{name}]: ") from None


def _ingest_file(workspace: Workspace, path: Path, layout: Layout) -> bool:
    origin = corpus_files.Origin.of(workspace, path, file_sha256(path))
    with workspace.guard(), workspace.lock(corpus_files.LOCK):
        taken = set(corpus_files.origins(workspace))
        name = corpus_name(workspace, str(path))
        if name in taken and name != corpus_files.find(workspace, path):
            name = corpus_files.new_name(path, taken)
        # A corpus whose path is not on record belongs to the file that has most of its texts.
        while name not in taken and _is_stored(workspace, name) and not _has_most_texts(workspace, name, path, layout):
            taken.add(name)
            name = corpus_files.new_name(path, taken)
        worked = _ingest_table(workspace, name, str(path), origin.sha256, layout)
        if name not in taken and "/" in name.removeprefix("./"):
            log.info("Another file has the name %s, so this corpus is %s.", path.name, name)
        corpus_files.save(workspace, name, origin)
    return worked


def _has_most_texts(workspace: Workspace, name: str, path: Path, layout: Layout) -> bool:
    texts = {item.text for item in read_labelled(str(path), layout)}
    with database.connect() as db:
        stored = db.sql(f"select text from {database.read(_part(workspace, name))}").fetchall()
    return 2 * sum(text in texts for (text,) in stored) > len(stored)


def _ingest_table(workspace: Workspace, name: str, source: str, content: str, layout: Layout) -> bool:
    fingerprint = digest(content, layout.model_dump(), code_digest())
    if workspace.has("items", corpus_group(name), fingerprint):
        return False
    earlier = select(workspace, name, None).version if _is_stored(workspace, name) else None
    store(workspace, name, fingerprint, read_labelled(source, layout))
    if earlier and earlier != select(workspace, name, None).version:
        log.warning("%s has changed. Tables now show its new items; `table --run ID` shows an earlier run's.", name)
    return True


def _is_stored(workspace: Workspace, name: str) -> bool:
    return workspace.current("items", corpus_group(name)) is not None


def store(workspace: Workspace, name: str, fingerprint: str, items: Iterable[Item]) -> None:
    """Give items their ids and ranks, and publish them as a corpus's current version."""
    with workspace.guard(), database.scratch() as db:
        ranked = _ranked(db, name, items)
        if not db.sql("from given limit 1").fetchall() and not is_spans(name):
            raise UsageError(f"The corpus {name!r} has no items.")
        with workspace.publish("items", corpus_group(name), fingerprint) as draft:
            database.copy(db, ranked, draft)


def first(items: list[Item], limit: int) -> list[Item]:
    """Return the items that a limit selects, as if they were stored. 0 selects all."""
    if not limit:
        return items
    with database.scratch() as db:
        selected = rows.select(db, f"from ({_ranked(db, '', items)}) where rank < {limit}")
        return list(map(Item.of, selected))


def _ranked(db: database.Connection, name: str, items: Iterable[Item]) -> str:
    """Load the items as the table `given`, and return the query that gives them their ids and ranks."""
    given = ({**vars(item), "kind": item.kind, "slices": sorted(item.slices.items())} for item in items)
    rows.load(db, "given", _GIVEN, given)
    db.execute(f"set variable corpus = {database.literal(name)}")
    return (_HERE / "items.sql").read_text(encoding="utf-8")


def select(workspace: Workspace, name: str, limit: int | None) -> Selection:
    """Select the first `limit` items of a stored corpus, or all of them."""
    with workspace.guard(), database.shared() as db:
        path = _part(workspace, name)
        query = f"select any_value(version), list(distinct kind), max(rank) from {database.read(path)}"
        [(version, kinds, last_rank)] = db.sql(query).fetchall()
    return Selection(name, version or "", path, frozenset(kinds or ()), limit if limit and limit <= last_rank else None)


def checksum(workspace: Workspace, name: str) -> str:
    """Hash a stored corpus's texts and labels, whatever their order, spacing and slices."""
    content = r"regexp_replace(concat_ws('|', gold, context, document, question, text), '\s', '', 'g')"
    query = f"select sha256(string_agg({content}, '|' order by {content})) from {database.read(_part(workspace, name))}"
    with database.connect() as db:
        return str(db.sql(query).fetchall()[0][0])


def _part(workspace: Workspace, name: str) -> Path:
    if (part := workspace.current("items", corpus_group(name))) is None:
        raise UsageError(f"The corpus {name!r} is not in the workspace.")
    return part.path
