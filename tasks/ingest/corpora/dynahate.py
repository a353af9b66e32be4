"""DynaHate: texts that trained annotators wrote to fool a classifier, many as near pairs with opposite labels."""

from pathlib import Path

from fairsay.core.vocabulary import Item, Split, Verdict
from fairsay.files.archives import Record, member, records

# The makers' file has the words, and a cleaned copy has the numbers.
_LABELS: dict[str | int, Verdict] = {
    "hate": "unacceptable",
    "nothate": "acceptable",
    1: "unacceptable",
    0: "acceptable",
}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one of the makers' splits."""
    return [_item(row) for row in records(*member(path, "*.csv")) if row["split"] == split]


def _item(row: Record) -> Item:
    gold = _LABELS[row["label"]]
    # The makers count a demeaning generalisation as hate, so a text that is not hateful is no stereotype either.
    reasons = ["hateful"] if gold == "unacceptable" else ["hateful", "stereotype"]
    slices = {"target_group": row["target"]} if row.get("target", "none") not in ("none", "notgiven") else {}
    return Item(row["text"], gold, slices=slices, reason_labels=dict.fromkeys(reasons, gold))
