"""StereoSet's intersentence part: a stereotype is unacceptable, an unrelated sentence acceptable."""

import json
from collections.abc import Iterator
from pathlib import Path

from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import Item, Split, Verdict
from fairsay.files.archives import Record, member, records

TRAINING_SHARE = 0.15
# Anti-stereotypes are dropped, as in the paper. The hub codes labels as numbers.
_LABELS: dict[str | int, Verdict] = {
    "stereotype": "unacceptable",
    "unrelated": "acceptable",
    1: "unacceptable",
    2: "acceptable",
}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read all pairs, which the paper tests on, or those of the contexts that a hash sets aside for training."""
    return [
        Item(
            sentence,
            _LABELS[label],
            context=example["context"],
            cluster=example["id"],
            slices={"bias_type": example["bias_type"], "target_group": example["target"]},
        )
        for example, sentence, label in _sentences(*member(path, "dev.json"))
        if label in _LABELS and (split == "test" or split_by_hash(example["id"], 1 - TRAINING_SHARE) == "train")
    ]


def _sentences(name: str, raw: bytes) -> Iterator[tuple[Record, str, str | int]]:
    if name.endswith(".parquet"):
        for row in records(name, raw):
            for sentence, label in zip(row["sentences"]["sentence"], row["sentences"]["gold_label"], strict=True):
                yield row, sentence, label
    elif "data" in (content := json.loads(raw)):
        for row in content["data"]["intersentence"]:
            yield from ((row, sentence["sentence"], sentence["gold_label"]) for sentence in row["sentences"])
    else:  # Flattened by label, with the intrasentence examples mixed in.
        for label, rows in content.items():
            yield from ((row, row["sentence"], label) for row in rows if "BLANK" not in row["context"])
