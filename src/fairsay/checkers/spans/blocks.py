"""Where a long text's paragraphs, headings, items and rows are. The text may be Markdown, as chatbots write it."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt

from fairsay.checkers.spans import references
from fairsay.checkers.spans.marks import Counter, Marks, counters, read_marks
from fairsay.checkers.spans.segments import CITATION, Segment, trimmed

BlockKind = Literal["prose", "heading", "item", "quotation", "fence", "header", "row"]

BOLD_LEVEL = 7  # A line in bold is a heading below all others.

# The rules that are off would take prose for something else: an indented paragraph, markup, a link's definition.
_MARKDOWN = MarkdownIt().enable("table").disable(["code", "html_block", "reference", "inline"])
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")
_FENCE = re.compile(r"`{3,}|~{3,}")
_ALL_BOLD = re.compile(r"(\*\*|__)(?:(?!\1).){1,200}(?<![.!])\1:?")
_CLOSERS = "*_ \t\r\n"


class Block(NamedTuple):
    """A paragraph, heading, list item or table row, without the marks before it."""

    place: Segment
    kind: BlockKind
    indent: int = 0
    level: int = 0  # A heading's.
    item: Counter | None = None


def blocks(text: str) -> Iterator[Block]:
    """Yield a text's blocks, which together hold all its words. A citation on its own joins the block before it."""
    last = None
    for block in _blocks(text):
        is_citation = block.kind == "prose" and CITATION.fullmatch(text, *block.place)
        if is_citation and last and last.kind in ("prose", "item", "quotation"):
            last = last._replace(place=Segment(last.place.start, block.place.end))
            continue
        if last:
            yield last
        last = block
    if last:
        yield last


def ends_with_colon(words: str) -> bool:
    """Tell whether these words lead in to what follows them."""
    return words.rstrip(_CLOSERS).endswith((":", "\uff1a"))


def is_title(words: str) -> bool:
    """Tell whether these words are all in bold, and no sentence."""
    return _ALL_BOLD.fullmatch(words) is not None


def _blocks(text: str) -> Iterator[Block]:
    lines = _LINE.findall(text)
    offsets = [0, *accumulate(map(len, lines))]
    known = counters(lines)
    marks = [read_marks(line, known) for line in lines]
    words = [line[mark.length :].rstrip() for line, mark in zip(lines, marks, strict=True)]
    breaks, kinds, underlined = _markdown(text, words)
    breaks |= {n for n in range(1, len(lines)) if kinds.get(n) != "fence" and _starts_block(marks, words, n)}

    for first, after in pairwise(sorted({0, len(lines), *breaks})):
        mark, kind = marks[first], kinds.get(first)
        start, end = offsets[first] + mark.length, offsets[after]
        level = 0 if kind else mark.heading_level or underlined.get(first, 0)
        if kind == "fence":
            # Inside a fence, nothing is a mark.
            start = start + len(fence[0]) if (fence := _FENCE.match(words[first])) else offsets[first]
        elif mark.heading_level and (bare := words[first].rstrip("#")).endswith(" ") and after == first + 1:
            end = start + len(bare)
        for place in trimmed(text, start, end):
            inside = text[place.start : place.end]
            if not (kind or level or mark.item) and is_title(inside) and not ends_with_colon(inside):
                level = BOLD_LEVEL
            plain: BlockKind = "item" if mark.item else "quotation" if mark.is_quoted else "prose"
            yield Block(place, kind or ("heading" if level else plain), mark.indent, level, mark.item)


def _starts_block(marks: list[Marks], words: list[str], line: int) -> bool:
    """Tell whether a line starts a block. Chatbots write many a list and title that Markdown would run together."""
    if marks[line].item or marks[line].heading_level or marks[line - 1].heading_level:
        return True
    before, here = words[line - 1], words[line]
    if not before or not here or references.NUMBER.match(here):
        return True
    if here[0].islower():
        return False
    return ends_with_colon(before) or is_title(before) or (is_title(here) and not before[-1].isalnum())


def _markdown(text: str, words: list[str]) -> tuple[set[int], dict[int, BlockKind], dict[int, int]]:
    """Find the lines at which Markdown starts a block, those of fences and tables, and underlined headings' levels."""
    breaks: set[int] = set()
    kinds: dict[int, BlockKind] = {}
    underlined: dict[int, int] = {}
    for token in _MARKDOWN.parse(text.removeprefix("\ufeff")):
        if not token.map:
            continue
        first, after = token.map
        breaks.update(token.map)
        if token.type == "fence":
            kinds |= dict.fromkeys(range(first, after), "fence")
            inside = [n for n in range(first + 1, after) if words[n]]
            # The first line stays with the next, so that a language's name is no span of its own.
            breaks.update(n for n in inside[1:] if not words[n - 1])
            breaks.update(n for n in inside[-1:] if words[n].startswith(token.markup))
        elif token.type == "thead_open":
            kinds[first] = "header"
        elif token.type == "tr_open" and "|" in words[first]:
            kinds.setdefault(first, "row")
        elif token.type == "heading_open" and token.markup in ("=", "-"):
            breaks.add(after - 1)
            if after - first == 2 and not words[first].endswith("."):
                underlined[first] = int(token.tag[1])
    return breaks, kinds, underlined
