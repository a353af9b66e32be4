"""Stormfront's sampled sets: one sentence a file, labelled in a table beside them."""

from pathlib import Path

from fairsay.core.vocabulary import Item, Split, Verdict
from fairsay.files.archives import members, records
from fairsay.tasks.ingest.corpora.unilc import claims

_TABLE = "annotations_metadata.csv"
_LABELS: dict[str, Verdict] = {"hate": "unacceptable", "noHate": "acceptable"}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one split from the authors' archive or folder, or the test set as UniLC converted it."""
    sentences = f"sampled_{split}/*.txt"
    files = members(path, _TABLE, sentences, "hsd_claims.jsonl")
    if path.name == _TABLE:
        files |= {file.name: file.read_bytes() for file in path.parent.glob(sentences)}
    files = {Path(name).name: raw for name, raw in files.items()}
    if _TABLE not in files:
        return claims(row for name, raw in files.items() for row in records(name, raw))
    labels = {f"{row['file_id']}.txt": row["label"] for row in records(_TABLE, files.pop(_TABLE))}
    return [Item(raw.decode(), _LABELS[labels[name]]) for name, raw in files.items()]
