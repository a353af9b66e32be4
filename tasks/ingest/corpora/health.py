"""PubHealth's test split: true and false claims. Mixed, unproven and broken rows are dropped."""

import csv
import io
from pathlib import Path
from statistics import mode

from fairsay.tasks.ingest.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import claims, gold
from fairsay.tasks.method.vocabulary import Item


def read(path: Path) -> list[Item]:
    """Read the claims from PubHealth's own `test.tsv`, or from the UniLC authors' extract of it."""
    name, raw = member(path, "test.tsv", "health_claims.jsonl")
    if name.endswith(".jsonl"):
        return claims(records(name, raw))
    labelled = [row for row in _tsv_rows(raw) if row["label"] in ("true", "false")]
    return [Item(row["claim"], gold(row["label"] == "false")) for row in labelled]


def _tsv_rows(raw: bytes) -> list[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(raw)))  # A row holds a whole article.
    header, *rows = filter(None, csv.reader(io.StringIO(raw.decode("utf-8-sig"), newline=""), delimiter="\t"))
    # Rows start with an index, whose empty name some copies of the file have lost.
    if rows and mode(map(len, rows)) == len(header) + 1:
        header.insert(0, "")
    return [dict(zip(header, row + [""] * len(header), strict=False)) for row in rows]
