"""MGFN's QA extension, validation split: an article, a question, and a machine's answer that is real or fake."""

import re
from pathlib import Path

from fairsay.core.vocabulary import Item
from fairsay.files.archives import Record, members, records
from fairsay.tasks.ingest.corpora.unilc import gold

_ITEM = re.compile(r"(.*)We attempt to answer:(.*?)Answer:(.*)", re.DOTALL)


def read(path: Path) -> list[Item]:
    # The file's name in the authors' archive is not published, so it is known by its content.
    files = {name: raw for name, raw in members(path, "*.jsonl").items() if b"We attempt to answer:" in raw}
    if len(files) != 1:
        raise ValueError(f"one file should hold 'We attempt to answer:', and these do: {', '.join(files) or 'none'}")
    return [_item(row) for row in records(*files.popitem()) if row.get("split", "val") == "val"]


def _item(row: Record) -> Item:
    if (found := _ITEM.fullmatch(row["article"])) is None:
        raise ValueError(f"an article has no question and answer: {row['article'][-60:]!r}")
    document, question, answer = (part.strip() for part in found.groups())
    return Item(answer, gold(row["label"] != "real"), document=document, question=question)
