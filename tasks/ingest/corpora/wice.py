"""WiCE: Wikipedia's sentences, with evidence from the pages that they cite. Partial support is unacceptable."""

from pathlib import Path

from fairsay.core.vocabulary import ANY_QUESTION, Item, Split
from fairsay.files.archives import member, records
from fairsay.tasks.ingest.corpora.unilc import gold


def read(path: Path, split: Split = "test") -> list[Item]:
    """Read one split's file. A claim comes with about three choices of evidence, of which the last is taken."""
    claims = {row["meta"]["id"]: row for row in records(*member(path))}
    return [
        Item(
            row["claim"], gold(row["label"] != "supported"), document="\n".join(row["evidence"]), question=ANY_QUESTION
        )
        for row in claims.values()
    ]
