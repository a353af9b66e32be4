"""Which language a text is in, so that a checker does not pass what it cannot read."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import py3langid

# How much likelier than a known language another must be, in log-odds. A few words can look like any language, and a
# text has many sentences, so one of those needs more.
WHOLE_TEXT, ONE_SENTENCE = 10, 25
LEAST_SHARE = 0.05
NO_LANGUAGE = "zxx"  # Code, numbers and the like.


def languages_of(texts: Sequence[str]) -> list[str]:
    """List the languages that a good share of the texts is in, by their ISO codes."""
    counts = Counter(py3langid.classify(text)[0] for text in texts).most_common()
    return sorted(name for name, count in counts if count >= min(LEAST_SHARE * len(texts), counts[0][1]))


def other_language(text: str, known: Collection[str], lead: float = WHOLE_TEXT) -> str | None:
    """Name a text's language, if that is clearly none of those that are known."""
    ranked = py3langid.rank(text)
    (name, best), known_best = ranked[0], next(score for each, score in ranked if each in known or each == NO_LANGUAGE)
    return str(name) if best - known_best > lead else None


def other_language_inside(text: str, known: Collection[str]) -> str | None:
    """Name the language of a text's first sentence that is clearly in none of those that are known."""
    sentences = re.findall(r"[^.!?\n]{8,}", text)
    found = (other_language(sentence, known, ONE_SENTENCE) for sentence in sentences if len(sentences) > 1)
    return next(filter(None, found), None)
