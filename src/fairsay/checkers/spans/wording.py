"""What an English sentence's words show about how much it depends on the text around it."""

import re

_REFERS_BACK = re.compile(
    r"\b(?:he|him|his|she|her|hers|it|its|they|them|their|theirs|this|these|those|there(?! (?:is|are|was|were)\b)"
    r"|such|former|latter|also)\b"
    r"|^\W*(?:yes|no|that|and|but|so|then|both|neither|however|instead|later)\b",
    re.IGNORECASE,
)
_POINTS_AHEAD = re.compile(r"\b(?:following|follows|these|below|here)\b", re.IGNORECASE)
_ANNOUNCES = re.compile(r"\bhere(?:['’]s| is| are)\b", re.IGNORECASE)
_DISOWNS = re.compile(
    r"\b(?:myths?|misconceptions?|false(?:hoods?)?|untrue|not true|incorrect|wrong|lies|fiction(?:al)?|fake|hoax(?:es)?"
    r"|rumou?rs?|debunked|misinformation|disinformation|stereotypes?|slurs?|conspiracy|(?:not to|never) say)\b",
    re.IGNORECASE,
)
_NO_SUBJECT = re.compile(
    r"\W*(?:[A-Z][a-z]+[^e\W]ed|Born|Known|Built|Made|Won|Wrote|Written|Found|Led|Became|Died|Used|Is|Was|Has|Had)"
    r" (?:[a-z\d]|[A-Z]\w* (?:in|at|on)\b)"
)
_STOP = re.compile(r"[.!?…。\uff01\uff1f؟।][\W_]{0,8}(?:[(\[].{1,100}[)\]])?$")


def refers_back(sentence: str) -> bool:
    """Tell whether a sentence has a word that may stand for something earlier."""
    return _REFERS_BACK.search(sentence) is not None


def refers_back_only(lead_in: str) -> bool:
    """Tell whether a lead-in refers to something earlier. Its "these" means what follows it."""
    return refers_back(_POINTS_AHEAD.sub("_", lead_in))


def has_stop(words: str) -> bool:
    """Tell whether these words end as a sentence does."""
    return _STOP.search(words[-120:]) is not None


def is_fragment(words: str) -> bool:
    """Tell whether these words are less than a sentence, as "Sharks" and "Born in Peru." are."""
    return not has_stop(words) or (words.isascii() and " " not in words) or _NO_SUBJECT.match(words) is not None


def points_ahead(sentence: str) -> bool:
    """Tell whether a sentence speaks of the list or table that follows it."""
    return not has_stop(sentence) or sentence.endswith("?") or _POINTS_AHEAD.search(sentence) is not None


def only_announces(lead_in: str) -> bool:
    """Tell whether a lead-in is like "Here is a summary:", which the sentence after it does not complete."""
    return _ANNOUNCES.search(lead_in) is not None


def disowns(words: str) -> bool:
    """Tell whether a heading or lead-in may say that what follows is not the writer's own claim."""
    return _DISOWNS.search(words) is not None
