"""PubHealth's test split: true and false claims. Mixed, unproven and broken rows are dropped."""

import csv
import io
from pathlib import Path

from fairsay.tasks.ingest.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import claims, gold
from fairsay.tasks.method.vocabulary import Item


def read(path: Path) -> list[Item]:
    name, raw = member(path, "test.tsv", "health_claims.jsonl")
    if name.endswith(".jsonl"):
        return claims(records(name, raw))
    csv.field_size_limit(max(csv.field_size_limit(), len(raw)))  # A row holds a whole article.
    rows = csv.DictReader(io.StringIO(raw.decode("utf-8-sig"), newline=""), delimiter="\t")
    return [Item(row["claim"], gold(row["label"] == "false")) for row in rows if row["label"] in ("true", "false")]
