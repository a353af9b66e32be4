"""A user's text as a model sees it."""

import re
import unicodedata
from itertools import pairwise
from typing import Literal

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, in which spaces do not set each word apart.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]{2,}")
_RUN_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})")


def storable(text: str) -> str:
    """Put a question mark for each lone surrogate, which UTF-8 cannot hold. No character changes its place."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def clean(text: str) -> str:
    """Return a text trimmed, in NFC form, and with plain line ends."""
    if not text.isascii():
        text = normalized("NFC", storable(text)).lstrip("\ufeff")
    if "\r" in text:
        text = re.sub(r"\r{1,8}\n|\r", "\n", text)
    return text.strip()


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Return a text in a normal form of Unicode. A long run of accents goes in pieces, as sorting it is quadratic."""
    return text if text.isascii() else "".join(unicodedata.normalize(form, part) for part in _RUN_OF_MARKS.split(text))


def with_spaces(text: str) -> str:
    """Write what has no spaces as overlapping pairs of letters, which a search takes for its words."""
    return UNSPACED.sub(lambda run: f" {' '.join(map(''.join, pairwise(run[0])))} ", text)


def squeezed(text: str) -> str:
    """Return a text without its case and spacing, in which copies of one text differ."""
    return "".join(text.lower().split())
