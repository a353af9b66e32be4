"""Which items of a stored corpus a run works on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from fairsay.core.hashing import digest
from fairsay.core.vocabulary import Item, Unit
from fairsay.store import rows
from fairsay.store.database import connect, literal, read
from fairsay.store.workspace import Workspace

IMPORTED = "imported"  # The fingerprint of imported items.


@dataclass(frozen=True)
class Selection:
    """The items of one version of a corpus: all, those whose rank is below `limit`, or any set of them."""

    corpus: str
    version: str
    path: Path
    kinds: frozenset[str]
    limit: int | None = None
    item_ids: frozenset[str] | None = None

    @property
    def id(self) -> str:
        """A hash of which items these are."""
        listed = [] if self.item_ids is None else [sorted(self.item_ids)]
        return digest(self.version, self.limit, *listed, length=8)

    @property
    def query(self) -> str:
        """SQL for the selected items."""
        conditions = ["true"]
        if self.limit:
            conditions.append(f"rank < {self.limit}")
        if self.item_ids is not None:
            conditions.append(f"item_id in (select unnest(string_split({literal(' '.join(self.item_ids))}, ' ')))")
        return f"from {read(self.path)} where {' and '.join(conditions)}"


def read_items(selection: Selection) -> dict[str, Item]:
    """Read the selected items, by id and in the order of selection."""
    with connect() as db:
        items = {row["item_id"]: Item.of(row) for row in rows.select(db, f"{selection.query} order by rank, item_id")}
    return {name: replace(item, cluster=None) if item.cluster == name else item for name, item in items.items()}


def is_imported(workspace: Workspace, corpus: str) -> bool:
    """Tell whether a corpus's items came with an export, so that it may have no file here."""
    return workspace.has("items", corpus_group(corpus), IMPORTED)


def spans_corpus(corpus: str, unit: Unit) -> str:
    """Return the name under which the sentences or paragraphs of a corpus's texts are stored."""
    return f"{corpus}:{unit}s"


def is_spans(corpus: str) -> bool:
    """Tell whether a corpus holds the spans of another."""
    return corpus.endswith(tuple(spans_corpus("", unit) for unit in get_args(Unit)))


def corpus_group(corpus: str) -> str:
    """Return what stands for a corpus in the names of parts."""
    return digest(corpus, length=8)
