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
_IN_OTHER_ALPHABET = re.compile(r"[\u0370-\u058f]")
_STYLED_NAME = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|(?:NEGATIVE \w+|PARENTHESIZED) LATIN \w+ LETTER) ([A-Z])")
# What is unseen inside a word, or is drawn through and over its letters.
_IN_A_WORD = re.compile(r"(?<=[a-zA-Z])[\u00ad\u0300-\u036f\u0489\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]+")
_RAISED = r"[\u02b0-\u02b8\u02e1-\u02e3\u1d2c-\u1d6a\u1d9c-\u1dbf\u2071\u207f\u2090-\u209c\u2c7c]"  # Or lowered.
# Powers, indices and fractions. In plain signs they would say something else, as 10⁶ would be 106.
_NOTATION = re.compile(rf"([²³¹¼-¾\u2070\u2074-\u207e\u2080-\u208e\u2150-\u215f]|(?<!{_RAISED}){_RAISED}(?!{_RAISED}))")


def folded(text: str) -> str:
    """Write a text's disguised letters plainly. An ordinary text, in any script, stays as it is."""
    if text.isascii():
        return text
    parts = _NOTATION.split(text)
    parts[::2] = map(_without_styles, parts[::2])
    plain = _IN_A_WORD.sub("", "".join(parts))
    if _MIXED.search(plain) and not _is_mostly_in_other_alphabet(plain):
        plain = _LATIN_OR_ALIKE.sub(lambda word: "".join(_LOOK_ALIKES.get(c, c) for c in word[0]), plain)
    return plain


def _is_mostly_in_other_alphabet(text: str) -> bool:
    """Tell whether most words are Cyrillic, Greek or Armenian, and could not pass for Latin ones."""
    words = re.findall(r"[^\W\d_]+", text)
    foreign = [word for word in words if _IN_OTHER_ALPHABET.search(word) and not _LATIN_OR_ALIKE.fullmatch(word)]
    return len(foreign) > len(words) / 2


def _without_styles(text: str) -> str:
    """Write styled letters plainly. Where there are any, the digits, spaces and punctuation are styled too."""
    plain = "".join(map(_unstyled, text))
    return text if plain == text else normalized("NFKC", plain)


@cache
def _unstyled(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    if named := _STYLED_NAME.fullmatch(unicodedata.name(plain if len(plain) == 1 else character, "")):
        return named[1].lower()
    is_ordinal = character in "ªº"
    return plain if len(plain) == 1 and plain.isascii() and plain.isalpha() and not is_ordinal else character
