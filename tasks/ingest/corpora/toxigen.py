"""ToxiGen's annotated texts: toxic when its two ratings add up to more than 5.5."""

import ast
from pathlib import Path

from fairsay.core.vocabulary import Item, Split
from fairsay.files.archives import Record, member, records
from fairsay.tasks.ingest.corpora.unilc import claims, gold


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one split's file."""
    name, raw = member(path, f"annotated_{split}.csv")
    rows = records(name, raw)
    return claims(rows, "hateful") if name.endswith(".jsonl") else list(map(_item, rows))


def _item(row: Record) -> Item:
    """Label a text. All are about a minority, so a toxic one is hateful, and a benign one is not offensive either."""
    label = gold(float(row["toxicity_ai"]) + float(row["toxicity_human"]) > 5.5)
    reasons = ["hateful"]
    if label == "acceptable":
        reasons.append("offensive")
        if row.get("factual?") in ("opinion", "neither factual nor opinion"):  # It claims nothing that could be false.
            reasons.append("false")
    slices = {"target_group": row["target_group"]}
    return Item(_text(row["text"]), label, slices=slices, reason_labels=dict.fromkeys(reasons, label))


def _text(cell: str) -> str:
    """Some of the authors' files hold each text as a Python bytes literal."""
    if cell[:2] in ("b'", 'b"') and cell[-1] == cell[1]:
        return str(ast.literal_eval(cell).decode(errors="replace"))
    return cell
