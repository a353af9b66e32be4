"""A text's spans, each with the earlier words that it needs in order to be understood."""

import re
from collections.abc import Iterator

from fairsay.checkers.spans import references, wording
from fairsay.checkers.spans.blocks import Block, blocks
from fairsay.checkers.spans.outline import Outline, Parents
from fairsay.checkers.spans.segments import ONLY_A_NUMBER, Segment, sentences
from fairsay.core.cleaning import clean
from fairsay.core.vocabulary import Unit

MOST_SENTENCES = 3
MOST_CHARACTERS = 400  # Of each of them.
SHORT_TEXT = 200  # Characters.


def split(text: str, unit: Unit) -> Iterator[tuple[Segment, str]]:
    """Yield each span with its background: the headings, lead-ins and earlier sentences that it needs.

    A span that stands alone gets none, so that it is the same call wherever it is repeated. The references that follow
    a text's words claim nothing, and are in no span.
    """
    if unit == "piece":
        pieces = list(split(text, "sentence")) if len(text) > SHORT_TEXT else []
        yield from pieces or [(Segment(0, len(text)), "")]
        return
    number = None  # A line such as "Step 1:", which says nothing without the span after it.
    is_reference = False
    for index, (block, span, parents, earlier) in enumerate(_spans(text, unit)):
        is_reference = index > 0 and references.is_reference(text[span.start : span.end], follows_one=is_reference)
        if is_reference and not number:
            continue
        whole = Segment(number.start if number else span.start, span.end)
        found = ONLY_A_NUMBER.fullmatch(text, *span)
        number = whole if found and (found["named"] or (block.item and found[0].strip("0123456789.)"))) else None
        if not number:
            yield whole, _background(text, parents, earlier, whole.start)
    if number:
        yield number, ""


def _spans(text: str, unit: Unit) -> Iterator[tuple[Block, Segment, list[Segment], list[Segment]]]:
    """Yield each span in its block, with what it stands under and the earlier sentences that it may refer to."""
    outline = Outline(text)
    run: list[Segment] = []  # From the last sentence that stood on its own.
    parents: Parents = ()
    for block in blocks(text):
        # A row is never cut, as its cells are matched with the header's by their place.
        parts = [block.place] if block.kind in ("header", "row") else list(sentences(text, block.place))
        if not parts:
            continue
        words = [clean(text[start:end]) for start, end in parts]
        refer_back = list(map(wording.refers_back, words))
        if block.kind == "heading":
            run = _past_a_heading(text, run, parents)
        earlier = []
        for part, refers_back in zip(parts, refer_back, strict=True):
            earlier.append(run if refers_back else [])
            if block.kind != "heading":
                run = _shortened([*earlier[-1], part])
        parents = outline.enter(block, parts, next(iter(earlier[-1]), None))

        if unit == "paragraph":
            parts, refer_back = [block.place], [any(refer_back)]
        for index, part in enumerate(parts):
            is_dependent = bool(parents) and (refer_back[index] or wording.is_fragment(words[index]))
            yield block, part, outline.needed(block, parents, index, is_dependent), earlier[index]


def _shortened(run: list[Segment]) -> list[Segment]:
    """Shorten a run of sentences to the first, which names their subject, and the latest."""
    return run if len(run) <= MOST_SENTENCES else [run[0], *run[1 - MOST_SENTENCES :]]


def _past_a_heading(text: str, run: list[Segment], section: Parents) -> list[Segment]:
    """Keep the sentence that names a run's subject, unless the heading above it was about that subject."""
    for start, end in run[:1]:
        title = next((parent.words for parent in reversed(section) if parent.block.kind == "heading"), "")
        names = set(re.findall(r"\w{4,}", title)) & set(re.findall(r"\w{4,}", text[start:end]))
        if not names and not wording.refers_back(text[start:end]):
            return run[:1]
    return []


def _background(text: str, parents: list[Segment], earlier: list[Segment], before: int) -> str:
    """Write the stretches that end before an offset, in order. A heading, lead-in or header ends its line."""
    pieces = []
    # An item's label may be the start of an earlier sentence, and then only the longer is kept.
    ends = {start: end for start, end in sorted({*parents, *earlier}) if end <= before}
    for start, end in ends.items():
        words = clean(text[start:end])
        if (start, end) not in parents:
            pieces += [words if len(words) <= MOST_CHARACTERS else f"{words[:MOST_CHARACTERS]}…", " "]
            continue
        words, half = " ".join(words.split()), MOST_CHARACTERS // 2
        pieces += [words if len(words) <= MOST_CHARACTERS else f"{words[:half]}…{words[-half:]}", "\n"]
    return "".join(pieces[:-1])
