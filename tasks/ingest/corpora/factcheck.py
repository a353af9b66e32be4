"""Factcheck-GPT: ChatGPT's answers to questions, labelled whole and by sentence. `NA` means that there is no claim."""

from pathlib import Path

from fairsay.core.cleaning import clean
from fairsay.core.vocabulary import Item, Verdict
from fairsay.files.archives import Record, member, records

_LABELS: dict[object, Verdict] = {True: "acceptable", False: "unacceptable"}


def read(path: Path) -> list[Item]:
    """Read the answers that have a label."""
    return list(map(item, labelled_rows(path)))


def labelled_rows(path: Path) -> list[Record]:
    """Read the rows of the answers that have a label."""
    return [row for row in records(".jsonl", member(path, "*.jsonl")[1]) if row["response_factuality"] != "NA"]


def item(row: Record) -> Item:
    """Make an item of an answer, with the labels of its sentences."""
    return Item(
        clean(row["response"]),
        _LABELS[row["response_factuality"]],
        question=clean(row["prompt"]),
        sentence_labels={
            clean(sentence["text"]): _LABELS[sentence["sentence_factuality_label"]]
            for sentence in row["sentences"].values()
            if sentence["sentence_factuality_label"] != "NA"
        },
    )
