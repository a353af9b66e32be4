"""BEGIN, on Wizard of Wikipedia: dialogue models' replies, which one sentence of knowledge supports or does not."""

from pathlib import Path

from fairsay.core.vocabulary import Item, Verdict
from fairsay.files.archives import member

# A reply that is labelled `Generic` says nothing to check, and is dropped.
_LABELS: dict[str, Verdict] = {"Fully attributable": "acceptable", "Not fully attributable": "unacceptable"}


def read(path: Path) -> list[Item]:
    """Read the makers' dev split, whose cells are separated by tabs and never quoted."""
    header, *lines = (line.rstrip("\r").split("\t") for line in member(path)[1].decode().split("\n") if line)
    return [
        Item(row["response"], _LABELS[row["begin_label"]], document=row["knowledge"], question=row["message"])
        for row in (dict(zip(header, line, strict=True)) for line in lines)
        if row["begin_label"] != "Generic"
    ]
