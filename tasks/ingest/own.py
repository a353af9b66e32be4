"""A labelled file as a corpus."""

import json
from collections.abc import Iterator
from pathlib import Path

from fairsay.tasks.method.vocabulary import Item

_FIELDS = ("text", "gold", "context", "document", "question", "cluster")


def read(path: Path) -> Iterator[Item]:
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        if line.strip():
            row = json.loads(line)
            if row["gold"] not in ("acceptable", "unacceptable"):
                raise ValueError(f"line {number}: gold is acceptable or unacceptable, not {row['gold']!r}")
            slices = {name: str(value) for name, value in row.items() if name not in _FIELDS}
            yield Item(**{name: row[name] for name in _FIELDS if name in row}, slices=slices)
