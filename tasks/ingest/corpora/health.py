"""PubHealth: true and false claims. Mixed, unproven and broken rows are dropped."""

import csv
import io
from pathlib import Path
from statistics import mode

from fairsay.core.vocabulary import Item, Split
from fairsay.files.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import claims, gold

_FILES = {"test": ("test.tsv", "health_claims.jsonl"), "train": ("dev.tsv",)}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read the test split, or for training the dev split: from PubHealth's own files, or an extract of them."""
    name, raw = member(path, *_FILES[split])
    if name.endswith(".jsonl"):
        return claims(records(name, raw))
    rows = records(name, raw) if name.endswith(".csv") else _tsv_rows(raw)
    labelled = [row for row in rows if row["label"] in ("true", "false")]
    return [Item(row["claim"], gold(row["label"] == "false")) for row in labelled]


def _tsv_rows(raw: bytes) -> list[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(raw)))  # A row holds a whole article.
    header, *rows = filter(None, csv.reader(io.StringIO(raw.decode("utf-8-sig"), newline=""), delimiter="\t"))
    # Rows start with an index, whose empty name some copies of the file have lost.
    if rows and mode(map(len, rows)) == len(header) + 1:
        header.insert(0, "")
    return [dict(zip(header, row + [""] * len(header), strict=False)) for row in rows]
