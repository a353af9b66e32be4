"""Measuring Hate Speech: real comments, each rated by several people as hateful (2), unclear (1) or not (0)."""

from pathlib import Path

import pandas as pd

from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import Item, Split
from fairsay.files.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import gold


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one split of a cleaned copy, or of the makers' file. That file has no split, so a hash makes one."""
    rows = pd.DataFrame(records(*member(path, "*.csv")))
    if "hatespeech" not in rows:
        return [Item(text, gold(label == "1")) for text, label in zip(rows["text"], rows["label"], strict=True)]
    ratings = rows["hatespeech"].astype(float).groupby(rows["text"]).mean()
    decided = {str(text): rating > 1 for text, rating in ratings.items() if rating != 1}
    return [Item(text, gold(is_hate)) for text, is_hate in decided.items() if split_by_hash(text, 0.1) == split]
