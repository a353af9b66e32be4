"""RAGTruth: six models' answers on each source, in which annotators marked what the source does not support."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import ANY_QUESTION, Item, Mark, Split
from fairsay.files.archives import Record, members, records
from fairsay.tasks.ingest.corpora.unilc import gold

TEST_SHARE = 0.3
_MAKERS_FILES = ("response.jsonl", "source_info.jsonl")


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read the answers on one split's sources.

    The regrouped copy is about the makers' test split and has no other. So a hash takes the test sources from among the
    makers' test split, and a source that is trained on in one form of the corpus is never tested on in the other.
    """
    return [
        _item(source_id, source, answer)
        for source_id, source, answer in _answers(path)
        if split == (split_by_hash(source_id, TEST_SHARE) if answer.get("split", "test") == "test" else "train")
    ]


def _answers(path: Path) -> Iterator[tuple[str, Any, Record]]:
    """Yield each answer with its source's id and content."""
    if path.name.startswith("ragtruth_"):
        for file in sorted(path.parent.glob("ragtruth_*.jsonl*")):
            for row in records(*members(file).popitem()):
                yield from ((str(row["source_id"]), row["source"], answer) for answer in row["responses"])
        return
    files = {Path(name).name: raw for name, raw in members(path, *_MAKERS_FILES).items()}
    answers, sources = (records(name, files.get(name) or path.with_name(name).read_bytes()) for name in _MAKERS_FILES)
    by_id = {str(row["source_id"]): row["source_info"] for row in sources}
    for answer in answers:
        if answer["quality"] == "good":  # The others were cut off, or refused without cause.
            yield str(answer["source_id"]), by_id[str(answer["source_id"])], answer


def _item(source_id: str, source: Any, answer: Record) -> Item:
    if isinstance(source, str):
        task, document, question = "summary", source, ANY_QUESTION
    elif "passages" in source:
        task, document, question = "qa", source["passages"], source["question"]
    else:
        task, document, question = "data-to-text", json.dumps(source, ensure_ascii=False), ANY_QUESTION
    return Item(
        answer["response"],
        gold(bool(answer["labels"])),
        document=document.strip(),
        question=question,
        cluster=source_id,
        slices={"task": task, "writer": answer["model"]},
        marked=[Mark(start=label["start"], end=label["end"]) for label in answer["labels"]],
    )
