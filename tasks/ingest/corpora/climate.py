"""Climate-FEVER: supported and refuted claims. Disputed and undecided ones are dropped."""

from pathlib import Path

from fairsay.core.vocabulary import Item
from fairsay.files.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import LABELS

_HUB_LABELS = {0: "SUPPORTS", 1: "REFUTES"}


def read(path: Path) -> list[Item]:
    """Read the makers' file, or the hub's copy, which codes labels as numbers."""
    rows = records(*member(path, "climate_claims.jsonl"))
    labelled = [(row["claim"], _HUB_LABELS.get(row["claim_label"], row["claim_label"])) for row in rows]
    return [Item(claim, LABELS[label]) for claim, label in labelled if label in LABELS]
