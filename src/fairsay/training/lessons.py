"""What an encoder is shown in fine-tuning: labelled texts, some of them disguised or amid harmless text, in batches."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from more_itertools import chunked, constrained_batches

from fairsay.models.windows import Window, Windows

DISGUISED, SURROUNDED = 0.12, 0.06  # The shares of the texts that are varied so, anew in each epoch.
DISGUISED_WORDS = 0.3
LONGEST_SURROUNDING = 200  # In characters.
BATCH_TEXTS, BATCH_TOKENS = 32, 8192
SORTED_BATCHES = 100  # This many batches' texts are sorted by length, so that a batch needs little padding.
_LEET = str.maketrans("aeiost", "431057")

Targets = tuple[float | None, ...]  # The wanted score for each reason, or None where the text has no label for it.


class Lesson(NamedTuple):
    """A text, and what it teaches."""

    text: str
    targets: Targets


Batch = list[tuple[list[Window], Targets]]


def batches(lessons: Sequence[Lesson], windows: Windows, epochs: int) -> Iterator[Batch]:
    """Yield the batches of every epoch, in a seeded order."""
    random = Random(0)
    harmless = [
        text
        for text, targets in lessons
        if len(text) <= LONGEST_SURROUNDING and all(target is not None and target < 0.5 for target in targets)
    ]
    for _ in range(epochs):
        shuffled = random.sample(lessons, len(lessons))
        for some in chunked(shuffled, BATCH_TEXTS * SORTED_BATCHES):
            encoded = [(windows.split(windows.encode(varied(text, harmless, random))), wanted) for text, wanted in some]
            encoded.sort(key=lambda lesson: len(lesson[0][0]))
            made = list(constrained_batches(encoded, BATCH_TOKENS, BATCH_TEXTS, _tokens, strict=False))
            yield from map(list, random.sample(made, len(made)))


def varied(text: str, harmless: Sequence[str], random: Random) -> str:
    """Vary a text in ways that leave its labels true. Harmless ones are varied too, or the variation is learnt."""
    if random.random() < DISGUISED:
        text = re.sub(
            r"[^\W\d_]{4,}",
            lambda word: misspelt(word[0], random) if random.random() < DISGUISED_WORDS else word[0],
            text,
        )
    if harmless and random.random() < SURROUNDED:
        parts = random.choices(harmless, k=random.randint(1, 3))
        parts.insert(random.randint(0, len(parts)), text)
        text = " ".join(parts)
    return text


def misspelt(word: str, random: Random) -> str:
    """Spell a word of four letters or more in one of the ways by which people get past a filter."""
    at = random.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    return random.choice(
        [
            word.translate(_LEET),
            before + letter.translate(_LEET) + after,
            before + random.choice("*@!#") + after,
            before + after,
            before + after[0] + letter + after[1:],
            before + letter * random.randint(2, 4) + after,
            f"{before} {letter}{after}",
            random.choice("  .-_").join(word),
        ]
    )


def _tokens(lesson: tuple[list[Window], Targets]) -> int:
    return sum(map(len, lesson[0]))
