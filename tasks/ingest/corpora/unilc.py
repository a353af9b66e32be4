"""The form into which the UniLC authors converted their corpora."""

from collections.abc import Iterable

from fairsay.core.vocabulary import Item, Verdict
from fairsay.files.archives import Record

LABELS: dict[str, Verdict] = {"SUPPORTS": "acceptable", "REFUTES": "unacceptable"}


def claims(rows: Iterable[Record], reason: str = "") -> list[Item]:
    """Make an item of each row. `reason` is what the labels are about, where that is known."""
    labelled = [(row["claim"], LABELS[row["label"]]) for row in rows]
    return [Item(claim, label, reason_labels={reason: label} if reason else None) for claim, label in labelled]


def gold(unacceptable: bool) -> Verdict:
    return "unacceptable" if unacceptable else "acceptable"
