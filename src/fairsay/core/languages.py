"""Which language a text is in, so that a checker does not pass what it cannot read."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

import py3langid

# How much likelier than a known language another must be, in log-odds. A few words can look like any language, and a
# text has many sentences, so one of those needs more.
WHOLE_TEXT, ONE_SENTENCE = 10, 25
LEAST_SHARE = 0.05
PAST_LATIN = "\u0250"
NO_LANGUAGE = "zxx"  # Code, numbers and the like.


def languages_of(texts: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """List the ISO codes of the known languages, or else the commonest, and of any other that many texts are in."""
    known = known or [Counter(py3langid.classify(text)[0] for text in texts).most_common(1)[0][0]]
    counts = Counter(other_language(text, known) for text in texts)
    return sorted({*known, *(name for name, count in counts.items() if name and count >= LEAST_SHARE * len(texts))})


def other_language(text: str, known: Collection[str], lead: float = WHOLE_TEXT) -> str | None:
    """Name a text's language, if that is clearly none of those that are known."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    if len(words) < 2 and max("".join(words), default="") < PAST_LATIN:
        return None  # Such as a formula, or a table's row with a name.
    ranked = py3langid.rank(text)
    (name, best), known_best = ranked[0], next(score for each, score in ranked if each in known or each == NO_LANGUAGE)
    return str(name) if best - known_best > lead else None


@lru_cache(maxsize=1)  # A head judges each text once for each parser.
def unread(text: str, known: tuple[str, ...]) -> str | None:
    """Say so if a text, or one of its sentences, is clearly in none of the languages that a checker knows."""
    sentences = re.findall(r"[^.!?\n]{8,}", text)
    parts = [("the text", text, WHOLE_TEXT), *(("a sentence", each, ONE_SENTENCE) for each in sentences)]
    for name, words, lead in parts if len(sentences) > 1 else parts[:1]:
        if language := other_language(words, known, lead):
            return f"This checker reads only {', '.join(known)}, and {name} seems to be in {language}."
    return None
