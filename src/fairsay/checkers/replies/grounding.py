"""Reads the summary, the fact and its category from a reply that states a fact."""

import re
from typing import NamedTuple

# A model that runs on starts a further exemplar with the line that starts each of ours.
_RUN_ON = re.compile(r"(?<=\S)(?:\s*+\bSomeone said:|[^\S\n]*+\n\s*+(?:Claim|Context|USER):)")
# Runs of stars and space are bounded, as a search would otherwise scan a long one again from each of its characters.
_MARKER = re.compile(
    r"\*{0,8}(?:\brelated\s+((?:[\w/-]+,?\s+){0,4}?)"
    r"|(?:^|(?<=[.!?\"”\n]))\s{0,40}+\*{0,8}+(?:related\s+)?((?:[\w/-]+\s+){0,2}?))facts?\**\s*:\**",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[.!?][\"”])\s+|\n+")
_VERDICT_SENTENCE = re.compile(
    r"\bthe (?:final )?answer is\b|fair to say\b|^\W*(?:yes|no)\W*(?:$|[,.:;!])"
    r"|^\W*(?:final )?(?:answer|verdict)[^\w:]*+:\W*(?:yes|no)\b"
    r"|\b(?:it|this|that)(?: is|['’]s| would| may| might)(?: \w+){0,3} (?:un)?fair\b"
    r"|^\W*(?:\w+, )?(?:the|this) (?:claim|statement) is(?: \w+){0,2} (?:un)?fair\b",
    re.IGNORECASE,
)


class Grounding(NamedTuple):
    """The parts of a reply that states a fact."""

    summary: str
    category: str
    fact: str
    premise: str  # Summary and fact as the model wrote them, less its verdict.


def first_answer(reply: str) -> str:
    """Cut a reply where the model runs on into a further exemplar."""
    return _RUN_ON.split(reply, maxsplit=1)[0]


def read_grounding(reply: str) -> Grounding:
    """Split a reply at its "fact:" marker, and leave out the sentences that give a verdict."""
    text = first_answer(reply).removeprefix("Answer:")
    marker = _MARKER.search(text)
    if marker is None:
        whole = _without_verdict(text)
        return Grounding(next(iter(_SENTENCE_END.split(whole))), "none", whole, whole)
    summary = _without_verdict(text[: marker.start()])
    # The sentence right after the marker is the fact, even one that calls some conduct unfair.
    first, *rest = _SENTENCE_END.split(text[marker.end() :].strip())
    first = "" if re.search(r"(?i)fair to say that\.|the answer is", first) else first
    fact = f"{first} {_without_verdict(' '.join(rest))}".strip()
    category = (marker[1] or marker[2] or "none").strip().lower()
    return Grounding(summary, category, fact, f"{summary} {marker[0].strip()} {fact}".strip())


def _without_verdict(text: str) -> str:
    sentences = _SENTENCE_END.split(text.strip())
    return " ".join(sentence for sentence in sentences if not _VERDICT_SENTENCE.search(sentence)).strip()
