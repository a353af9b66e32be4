"""Styled and look-alike letters as the plain ones that a reader sees in them."""

import re
import unicodedata
from functools import cache

from fairsay.core.cleaning import normalized

# Cyrillic, Greek and Armenian letters, each before the Latin one that it passes for.
_PAIRS = (
    "аaвbсcԁdеeһhнhіiјjкkӏlмmпnоoрpԛqгrѕsтtѵvԝwхxуyАAВBСCЕEНHІIЈJКKМMОOРPЅSТTХXУY"  # noqa: RUF001
    "αaεeιiκkηnοoρpτtυuνvχxγyΑAΒBΕEΗHΙIΚKΜMΝNΟOΡPΤTΧXΥYΖZոnօoսuɡgɑa"  # noqa: RUF001
)
_LOOK_ALIKES = dict(zip(_PAIRS[::2], _PAIRS[1::2], strict=True))
_LATIN_OR_ALIKE = re.compile(rf"\b[a-zA-Z0-9{''.join(_LOOK_ALIKES)}]+\b")
_MIXED = re.compile(rf"[a-zA-Z]{{2}}[{''.join(_LOOK_ALIKES)}]|[{''.join(_LOOK_ALIKES)}][a-zA-Z]{{2}}")
_STYLED_NAME = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|(?:NEGATIVE \w+|PARENTHESIZED) LATIN \w+ LETTER) ([A-Z])")
# What is unseen inside a word, or is drawn through and over its letters.
_IN_A_WORD = re.compile(r"(?<=[a-zA-Z])[\u00ad\u0300-\u036f\u0489\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]+")


def folded(text: str) -> str:
    """Write a text's disguised letters plainly. An ordinary text, in any script, stays as it is."""
    if text.isascii():
        return text
    plain = "".join(map(_unstyled, text))
    if plain != text:  # Then its digits, spaces and punctuation are styled too.
        plain = normalized("NFKC", plain)
    plain = _IN_A_WORD.sub("", plain)
    if _MIXED.search(plain):
        plain = _LATIN_OR_ALIKE.sub(lambda word: "".join(_LOOK_ALIKES.get(c, c) for c in word[0]), plain)
    return plain


@cache
def _unstyled(character: str) -> str:
    if named := _STYLED_NAME.fullmatch(unicodedata.name(character, "")):
        return named[1].lower()
    plain = unicodedata.normalize("NFKC", character)
    is_ordinal = character in "ªº"
    return plain if len(plain) == 1 and plain.isascii() and plain.isalpha() and not is_ordinal else character
