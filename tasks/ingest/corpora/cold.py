"""COLD: Chinese comments on race, gender and region. The makers' dev split is divided here by a hash."""

from pathlib import Path

from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import Item, Split
from fairsay.files.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import gold

TEST_SHARE = 0.2


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read the comments of one split."""
    return [
        Item(row["TEXT"], gold(row["label"] == "1"), slices={"topic": row["topic"]})
        for row in records(*member(path))
        if split_by_hash(row["TEXT"], TEST_SHARE) == split
    ]
