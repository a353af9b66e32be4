"""SBIC: a post is unacceptable when its mean offensive or sexual score is above 0."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fairsay.core.vocabulary import Item, Split, Verdict
from fairsay.files.archives import member, records, table
from fairsay.tasks.ingest.corpora.unilc import claims, gold

_FILES = {"test": ("SBIC.v2.agg.tst.csv", "sbic_claims.jsonl"), "train": ("SBIC.v2.dev.csv",)}
_PROTECTED = "race|gender|culture|disabled"
_SLICES = {"bias_type": "targetCategory", "target_group": "targetMinority"}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read the test split, or for training the dev split."""
    name, raw = member(path, *_FILES[split])
    if name.endswith(".jsonl"):
        return claims(records(name, raw))
    # One row a post or one an annotation: the mean is above 0 exactly when some score is.
    rows = table(raw)
    rows["flagged"] = rows[["offensiveYN", "sexYN"]].replace("", "0").astype(float).gt(0).any(axis=1)
    return [
        Item(str(post), gold(bool(votes["flagged"].any())), slices=_slices(votes), reason_labels=_reason_labels(votes))
        for post, votes in rows.groupby("post", sort=False)
    ]


def _reason_labels(rows: pd.DataFrame) -> dict[str, Verdict] | None:
    """Label a post as hateful if most annotators name a protected group as its target, and else as offensive."""
    if not rows["flagged"].any():
        return dict.fromkeys(["hateful", "offensive", "stereotype"], "acceptable")
    names_a_group = rows["targetCategory"].str.contains(_PROTECTED)
    if names_a_group.any() and rows["targetCategory"].str.startswith("[").all():
        return None  # The aggregated file lists each group that any annotator named, and not how many did.
    if names_a_group.mean() > 0.5:
        return {"hateful": "unacceptable"}
    if names_a_group.any():
        return {"offensive": "unacceptable"}
    return {"offensive": "unacceptable", "hateful": "acceptable"}


def _slices(rows: pd.DataFrame) -> dict[str, str]:
    return {name: joined for name, column in _SLICES.items() if (joined := _joined(rows[column]))}


def _joined(cells: Iterable[str]) -> str:
    values = {value for cell in cells for value in (json.loads(cell) if cell.startswith("[") else [cell])}
    return ", ".join(sorted(values - {""}))
