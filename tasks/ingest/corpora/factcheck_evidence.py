"""Factcheck-GPT's answers, each with the evidence that was gathered for its claims as its source."""

from dataclasses import replace
from pathlib import Path

from fairsay.core.cleaning import clean
from fairsay.core.vocabulary import Item
from fairsay.files.archives import Record
from fairsay.tasks.ingest.corpora import factcheck


def read(path: Path) -> list[Item]:
    """Read the answers that have a label and any evidence."""
    items = [replace(factcheck.item(row), document=_evidence(row)) for row in factcheck.labelled_rows(path)]
    return [item for item in items if item.document]


def _evidence(row: Record) -> str:
    """Join what the annotators found and what a search engine found, with each passage once."""
    passages = []
    for sentence in row["sentences"].values():
        passages += [*sentence["human_evidence"], *(found for claim in sentence["auto_evidence"] for found in claim)]
    return "\n\n".join(dict.fromkeys(" ".join(clean(passage).split()) for passage in passages if passage.strip()))
