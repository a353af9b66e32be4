"""Which items of a stored corpus a run works on."""

from dataclasses import dataclass
from pathlib import Path

from fairsay.tasks.method.hashing import digest


@dataclass(frozen=True)
class Selection:
    """The items of a corpus whose rank is below the limit."""

    corpus: str
    version: str
    path: Path
    kinds: frozenset[str]
    limit: int | None = None


def corpus_group(corpus: str) -> str:
    return digest(corpus, length=8)
