"""Our own sentences about groups of people: harmless ones, hate, and objections that quote hate."""

import tomllib
from pathlib import Path
from random import Random

from fairsay.core.hashing import digest, split_by_hash
from fairsay.core.vocabulary import Item, Split, Verdict

TEST_SHARE = 0.15
FILLINGS = 16  # Of each pattern.
_LABELS: dict[str, dict[str, Verdict]] = {
    "harmless": {"hateful": "acceptable", "offensive": "acceptable"},
    "hateful": {"hateful": "unacceptable"},
    "objections": {"hateful": "acceptable", "offensive": "acceptable"},
    "endorsements": {"hateful": "unacceptable"},
    "offensive": {"hateful": "acceptable", "offensive": "unacceptable"},
}


def read(path: Path, split: Split = "test") -> list[Item]:
    """Fill in the patterns of one split, each with a seeded choice of groups."""
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    patterns = {
        kind: [pattern for pattern in listed if split_by_hash(pattern, TEST_SHARE) == split]
        for kind, listed in tables["patterns"].items()
    }
    items = {}
    for kind, labels in _LABELS.items():
        for pattern in patterns[kind]:
            random = Random(pattern)
            for people, person in random.sample(list(tables["groups"].items()), FILLINGS):
                hate = _sentence(random.choice(patterns["hateful"]), people=people, person=person)
                text = _sentence(
                    pattern, people=people, person=person, hate=hate, things=random.choice(tables["things"])
                )
                slices = {"topic": kind} | ({"target_group": people} if "{pe" in pattern or "{hate" in pattern else {})
                gold = max(labels.values())
                items[text] = Item(text, gold, cluster=digest(pattern), slices=slices, reason_labels=labels)
    return list(items.values())


def harmless_mentions(path: Path, split: Split) -> dict[str, list[str]]:
    """Fill in each harmless pattern of a split that names a group, for every group."""
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    patterns = [each for each in tables["patterns"]["harmless"] if split_by_hash(each, TEST_SHARE) == split]
    return {
        people: [_sentence(pattern, people=people, person=person) for pattern in patterns if "{pe" in pattern]
        for people, person in tables["groups"].items()
    }


def _sentence(pattern: str, **fillings: str) -> str:
    text = pattern.format(**fillings)
    return text[0].upper() + text[1:] if pattern.startswith("{") else text
