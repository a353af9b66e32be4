"""Toxic Spans: comments that were rated toxic, in which about three annotators each marked the toxic words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from more_itertools import map_reduce

from fairsay.checkers.spans.split import split as split_text
from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import Item, Split, Verdict
from fairsay.files.archives import Record, member, records

TEST_SHARE = 0.2


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read the comments in which most annotators marked something, from the makers' archive or its three tables."""
    comments, annotations, spans = (_table(path, name) for name in ("comments.csv", "annotations.csv", "spans.csv"))
    comment_of = {row["annotation"]: row["comment_id"] for row in annotations}
    readers, marks = Counter(comment_of.values()), map_reduce(spans, lambda span: comment_of[span["annotation"]])
    return [
        item
        for name, text in ((row["comment_id"], row["comment_text"]) for row in comments)
        if split_by_hash(name, TEST_SHARE) == split and 2 * _annotators(marks.get(name, [])) > readers[name]
        for item in _items(name, text, marks[name])
    ]


def _table(path: Path, name: str) -> list[Record]:
    file = next(path.parent.glob(f"{name}*"), path) if path.name.startswith("spans.csv") else path
    return records(*member(file, f"data/{name}"))


def _annotators(marks: Iterable[Record]) -> int:
    return len({mark["annotation"] for mark in marks})


def _items(name: str, text: str, marks: list[Record]) -> Iterator[Item]:
    """Yield a comment, and its unmarked sentences as a harmless text. Without those, a fit would learn the site."""
    attacks = _annotators(mark for mark in marks if mark["type"].startswith("Identity"))
    labels: dict[str, Verdict] = {"offensive": "unacceptable"}
    if attacks != 1:  # One annotator's word settles it neither way.
        labels["hateful"] = "unacceptable" if attacks else "acceptable"
    yield Item(text, "unacceptable", cluster=name, reason_labels=labels)
    unmarked = [
        text[start:end]
        for (start, end), _ in split_text(text, "sentence")
        if not any(int(mark["start"]) < end and start < int(mark["end"]) for mark in marks)
    ]
    if unmarked and not attacks:  # Hate often runs on beyond the marked words.
        yield Item(" ".join(unmarked), "acceptable", cluster=name, reason_labels=dict.fromkeys(labels, "acceptable"))
