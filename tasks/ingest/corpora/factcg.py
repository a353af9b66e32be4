"""FactCG: claims that need several sentences of a document, which a model wrote and labelled."""

import json
from pathlib import Path

from fairsay.core.hashing import digest, split_by_hash
from fairsay.core.vocabulary import ANY_QUESTION, Item, Split
from fairsay.files.archives import member
from fairsay.tasks.ingest.corpora.unilc import gold

TEST_SHARE = 0.2


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one split. A claim comes with a document that supports it and one that does not, so claims are split."""
    return [
        Item(claim, gold(not row["orig_label"]), document=row["text_a"], question=ANY_QUESTION, cluster=digest(claim))
        for row in map(json.loads, member(path)[1].splitlines())
        for claim in row["text_b"]
        if split_by_hash(claim, TEST_SHARE) == split
    ]
