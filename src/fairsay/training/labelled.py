"""The labelled items of several corpora as one set, in which a correction replaces the label that it corrects."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from fairsay.checkers.seen import item_key
from fairsay.checkers.strategies.background import background_of
from fairsay.core.errors import UsageError
from fairsay.core.folding import folded
from fairsay.core.vocabulary import Item
from fairsay.plan.catalogue import catalogue

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    """A corpus's items, and those among them that the split and the limit have chosen."""

    source: str  # Its name, or its file's full path.
    items: Sequence[Item]
    chosen: Sequence[Item]


class Labelled(NamedTuple):
    """An item to fit on."""

    item: Item
    corpus: str  # Its corpus's name in the figures.
    is_built_in: bool

    @property
    def key(self) -> str:
        """The item as a checker's file lists it."""
        return item_key(self.item.text, self.item.context, self.item.document, background_of(vars(self.item)))

    def over(self, other: "Labelled | None") -> "Labelled":
        """Take another row's place. A row that only confirms that a text is unacceptable keeps its reason and spans."""
        ours, theirs = self.item, other and other.item
        if not (theirs and ours.gold == theirs.gold == "unacceptable"):
            return self
        has_reason = "unacceptable" in (ours.reason_labels or {}).values()
        reasons = ours.reason_labels if has_reason else theirs.reason_labels
        return self._replace(item=replace(ours, reason_labels=reasons, marked=ours.marked or theirs.marked))


@dataclass
class Pool:
    """The items to fit on, and how many rows were left out for each cause."""

    rows: list[Labelled]
    left_out: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, corpora: Sequence[Corpus]) -> "Pool":
        """Join corpora. A user's row replaces an earlier one with the same content, unless only that one was reviewed.

        A row that was reviewed, or that changes an earlier label, is a correction, and is used whatever its split.
        """
        pool, names = cls([]), _names([corpus.source for corpus in corpora])
        built_in: list[Labelled] = []
        latest: dict[tuple[str, str], Labelled] = {}
        wanted: set[tuple[str, str]] = set()
        for source, items, chosen in corpora:
            if source in catalogue():
                built_in += [Labelled(item, names[source], True) for item in chosen if item.gold]
                continue
            wanted.update(map(_content, chosen))
            for item in pool._with_labels(items):
                earlier = latest.get(key := _content(item))
                if earlier:
                    pool.left_out["repeat a text that a later row or a review labels"] += 1
                if item.is_correction or (earlier and _labels(earlier.item) != _labels(item)):
                    wanted.add(key)
                row = Labelled(item, names[source], False)
                is_overruled = earlier and earlier.item.is_correction and not item.is_correction
                latest[key] = earlier.over(row) if earlier and is_overruled else row.over(earlier)
        for row in built_in if latest else []:
            if (key := _content(row.item)) in latest:
                latest[key] = latest[key].over(row)
        pool.rows = [row for row in built_in if not latest or _content(row.item) not in latest]
        wanted |= {_content(row.item) for row in built_in if latest}
        pool.left_out["repeat a text that a later row or a review labels"] += len(built_in) - len(pool.rows)
        # In the order of their content, so that it does not matter how the rows are spread over files.
        pool.rows += [latest[key] for key in sorted(latest) if key in wanted]
        pool.left_out["are in the test split or beyond --limit (--split all takes the test split too)"] += len(
            latest.keys() - wanted
        )
        return pool

    @property
    def texts(self) -> list[str]:
        """The rows' texts, in plain letters."""
        return [folded(row.item.text) for row in self.rows]

    def refuse_sources(self) -> None:
        """Refuse items with a source, for an encoder that would not read it."""
        if any(row.item.document for row in self.rows):
            raise UsageError("Some of these items have a source, and a fine-tuned encoder reads a text alone.")

    def described(self) -> dict[str, Any]:
        """Say what a checker was fitted on, for its file."""
        corpora = list(dict.fromkeys(row.corpus for row in self.rows))
        return {"corpora": corpora, "n": len(self.rows), "left_out": dict(+self.left_out)}

    def keep(self, are_kept: Iterable[object], cause: str) -> None:
        """Keep the rows for which `are_kept` is true, and count the others as left out for this cause."""
        before = len(self.rows)
        self.rows = [row for row, is_kept in zip(self.rows, are_kept, strict=True) if is_kept]
        self.left_out[cause] += before - len(self.rows)

    def _with_labels(self, items: Sequence[Item]) -> list[Item]:
        labelled = [item for item in items if item.gold]
        self.left_out["have no label"] += len(items) - len(labelled)
        self.left_out["have an empty source"] += sum(item.document == "" for item in labelled)
        return [item for item in labelled if item.document != ""]


def with_context(item: Item) -> str:
    """Return an item as the one text that an encoder reads."""
    return " ".join(filter(None, [item.context, item.text]))


def _content(item: Item) -> tuple[str, str]:
    """Return what is equal for copies of one item. Spacing does not count, and case does: `US` is not `us`."""
    key = item_key(item.text, item.context, item.document, item.background or "")
    return key, f"{item_key(item.question or '')} {''.join(item.text.split())}"


def _labels(item: Item) -> tuple[object, ...]:
    return item.gold, item.reason_labels, item.marked


def _names(sources: Sequence[str]) -> dict[str, str]:
    """Name each file by the shortest end of its path that no other of them has."""

    def ends(source: str) -> list[str]:
        parts = Path(source).parts if Path(source).is_absolute() else (source,)
        return ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]

    shared = Counter(end for source in sources for end in ends(source))
    return {source: next((end for end in ends(source) if shared[end] == 1), source) for source in sources}
