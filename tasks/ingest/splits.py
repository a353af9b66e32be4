"""Training and test splits. A split is stored as a corpus of its own, `NAME:train` or `NAME:test`.

A built-in corpus is its test set, so that keeps the plain name.
"""

import json
import logging
from pathlib import Path
from typing import Literal, get_args

from fairsay.core.errors import UsageError
from fairsay.core.hashing import code_digest, digest, file_sha256
from fairsay.core.vocabulary import Item, Split, Unit
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan import sources
from fairsay.plan.catalogue import catalogue
from fairsay.store.selection import Selection, corpus_group, read_items, spans_corpus
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import stage
from fairsay.tasks.ingest.named import of_split

log = logging.getLogger(__name__)

Wanted = Literal["all", Split]

# Corpora borrow from each other: SBIC has Stormfront's sentences. These are the hashes of the training texts that are
# in another corpus's test set, so that a split needs no other download. `benchmarks/overlap.py` writes them.
OVERLAP = DATA / "overlap.json"


def split_name(workspace: Workspace, corpus: str, split: Wanted) -> str:
    """Return the name under which a corpus's split is stored."""
    name = stage.corpus_name(workspace, corpus)
    return name if split == "all" or (split == "test" and corpus in catalogue()) else f"{name}:{split}"


def derived_corpora(workspace: Workspace, name: str) -> list[str]:
    """List the names of a stored corpus's splits and spans that are stored too."""
    names = [f"{name}:{split}" for split in get_args(Split)]
    names += [spans_corpus(texts, unit) for texts in [name, *names] for unit in get_args(Unit)]
    return [name for name in names if workspace.current("items", corpus_group(name))]


def select(workspace: Workspace, corpus: str, split: Wanted, limit: int | None) -> Selection:
    """Select the first `limit` items of a split that is stored."""
    return stage.select(workspace, split_name(workspace, corpus, split), limit)


def ingest(workspace: Workspace, corpus: str, data: Path | None, layout: Layout, split: Wanted) -> bool:
    """Store a corpus, and the split of it that is wanted. False if both were stored already."""
    if split == "train" and corpus in catalogue() and catalogue()[corpus].train is None:
        choices = ", ".join(name for name, entry in catalogue().items() if entry.train)
        raise UsageError(f"{corpus} has no training split. These have one: {choices}.")
    worked = stage.ingest(workspace, corpus, data, layout)
    name = split_name(workspace, corpus, split)
    whole = select(workspace, corpus, "all", None)
    if split == "all" or name == whole.corpus:
        return worked
    if corpus in catalogue():
        return _ingest_training_data(workspace, name, whole, data) or worked
    fingerprint = digest(whole.version, code_digest())
    if workspace.has("items", corpus_group(name), fingerprint):
        return worked
    stage.store(workspace, name, fingerprint, of_split(list(read_items(whole).values()), split))
    return True


def _ingest_training_data(workspace: Workspace, name: str, test: Selection, data: Path | None) -> bool:
    entry = catalogue()[test.corpus]
    is_stored = workspace.current("items", corpus_group(name)) is not None
    try:
        path = sources.locate(name, entry.training_data(), data, workspace, download=not is_stored)
    except UsageError:
        if is_stored:
            return False
        raise
    overlap = json.loads(OVERLAP.read_bytes())
    fingerprint = digest(file_sha256(path), test.version, overlap, code_digest())
    if workspace.has("items", corpus_group(name), fingerprint):
        return False
    items = stage.read_built_in(test.corpus, path, "train")
    tested = set(overlap)
    if not (entry.train and entry.train.among_test_items):
        tested |= {each for item in read_items(test).values() for each in _hashes(item)}
    stage.store(workspace, name, fingerprint, [item for item in items if tested.isdisjoint(_hashes(item))])
    return True


def _hashes(item: Item) -> list[str]:
    return [text_hash(item.text), *([text_hash(item.document)] if item.document else [])]


def text_hash(text: str) -> str:
    """Hash a text, whatever its case, spacing and punctuation."""
    return digest("".join(filter(str.isalnum, text.casefold())), length=12)
