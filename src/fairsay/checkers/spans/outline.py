"""What a block stands under: its headings, its list's lead-in, the items above it, its table's header."""

import re
from collections.abc import Callable
from typing import NamedTuple

from fairsay.checkers.spans import wording
from fairsay.checkers.spans.blocks import Block, ends_with_colon, is_title
from fairsay.checkers.spans.marks import Counter
from fairsay.checkers.spans.segments import Segment

MOST_PARENTS = 4  # The outermost and the nearest.
_LABEL = re.compile(r"[^:\n]{1,60}:[*_]*(?=\s)")  # As in "Marie Curie: a physicist."
_LIST_IN_A_LINE = re.compile(r"(.+?:)\s+\(?1[.)]\s", re.DOTALL)
_LABEL_WORDS = 4  # A lead-in as short as "Method 2:" is one of a series.


class Parent(NamedTuple):
    """A block that others stand under, with the sentences of it that they are told."""

    block: Block
    told: tuple[Segment, ...]
    words: str  # The last of those.


Parents = tuple[Parent, ...]  # The outermost first.


class Outline:
    """Follows a text block by block, and knows what the current one stands under."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._path: Parents = ()  # The last block, after all that it stands under.
        self._inner_lead_in: tuple[int, Segment] | None = None  # As in "Mammals: 1. Cats. 2. Cod.", with its index.
        self._series: dict[Counter | None, Parents] = {}  # What each numbered item, and the last label, stood under.

    def enter(self, block: Block, sentences: list[Segment], subject: Segment | None) -> Parents:
        """Move to the next block, and return what it stands under.

        `subject` is the earlier sentence that the block's last sentence refers to, if there is one.
        """
        first, last = sentences[0], sentences[-1]
        words = self._text[last.start : last.end]
        is_label = block.kind == "prose" and ends_with_colon(words) and self._word_count(block) <= _LABEL_WORDS
        parents = self._parents(block, is_label)
        if block.kind == "heading" or (block.kind == "prose" and not is_label and ends_with_colon(words)):
            self._series.pop(None, None)
        if is_label or (block.item and block.item.number):
            self._series[block.item] = parents

        matches = (_LIST_IN_A_LINE.match(self._text, *sentence) for sentence in sentences)
        self._inner_lead_in = next(((n, Segment(*found.span(1))) for n, found in enumerate(matches) if found), None)

        if block.kind in ("heading", "header"):
            told = [block.place]
        elif block.kind == "item":
            told = [first, last] if ends_with_colon(words) else [first]
        else:
            told = [subject, last] if subject and wording.refers_back_only(words) else [last]
        path = (*parents, Parent(block, tuple(told), self._text[told[-1].start : told[-1].end]))
        self._path = path if len(path) <= MOST_PARENTS + 1 else (path[0], *path[-MOST_PARENTS:])
        return parents

    def needed(self, block: Block, parents: Parents, index: int, is_dependent: bool) -> list[Segment]:
        """Choose what a block's sentence is told. One that is not dependent gets only what its block is bound to."""
        told: list[Segment] = []
        label = _LABEL.match(self._text, *block.place) if index else None
        if label and (block.kind == "item" or wording.disowns(label[0])):
            told.append(Segment(*label.span()))
        if self._inner_lead_in and index > self._inner_lead_in[0]:
            told.append(self._inner_lead_in[1])
        child, is_reached = block, True
        for parent in reversed(parents):
            is_disowning = wording.disowns(parent.words)
            is_reached = is_reached and _is_bound(child, parent, index)
            # Of prose after a lead-in, only the first sentence can complete it.
            is_past = index > 0 and child.kind == "prose" and parent.block.kind == "prose"
            if is_reached or is_disowning or (is_dependent and not is_past):
                told += parent.told
            if is_reached and parent.block.kind in ("prose", "heading"):
                is_dependent |= len(parent.words.split()) <= _LABEL_WORDS or wording.refers_back_only(parent.words)
            child, index = parent.block, 0
        return told

    def _parents(self, block: Block, is_label: bool) -> Parents:
        path = self._path
        last = path[-1] if path else None
        leads_in = last is not None and ends_with_colon(last.words)
        if block.kind == "heading":
            return self._above_heading(block, leads_in)
        if block.kind == "row":
            return _up_to_last(path, lambda parent: parent.block.kind == "header")
        if block.item:
            return self._above_item(block, block.item)
        if last and is_label and None in self._series and last.block.kind != "heading":
            return self._series[None]
        if last and last.block.kind == block.kind and block.kind in ("quotation", "fence") and not leads_in:
            return path[:-1]
        if last and (leads_in or (last.block.kind == "item" and is_title(last.words))):
            return path
        if last and block.kind == "header" and last.block.kind == "prose" and not _is_deeper(last.block, block):
            return path
        if last and len(path) > 1 and self._continues_unmarked_list(block, last, path[-2]):
            return path[:-1]
        return _up_to_last(path, lambda parent: _is_heading(parent) or _is_indented_under(block, parent))

    def _above_heading(self, block: Block, leads_in: bool) -> Parents:
        for index, parent in enumerate(self._path):
            if _is_heading(parent) and parent.block.level >= block.level:
                return self._path[:index]
        return self._path if leads_in and self._path[-1].block.kind == "prose" else _up_to_last(self._path, _is_heading)

    def _above_item(self, block: Block, item: Counter) -> Parents:
        path = self._path
        for index, parent in reversed(list(enumerate(path))):
            other = parent.block.item
            is_level = abs(parent.block.indent - block.indent) <= 1
            if parent.block.kind == "item" and other and other.style == item.style and is_level:
                if item.number == 1 and index < len(path) - 1 and ends_with_colon(path[-1].words):
                    break
                if item.number or all(below.block.kind != "prose" or below.block.indent for below in path[index:]):
                    return path[:index]
        if item.number > 1 and item.moved(-1) in self._series:
            return self._series[item.moved(-1)]  # The list goes on after a paragraph.
        return _up_to_last(path, lambda parent: _may_hold(parent, block))

    def _continues_unmarked_list(self, block: Block, last: Parent, lead_in: Parent) -> bool:
        words = self._text[block.place.start : block.place.end]
        if not block.kind == last.block.kind == "prose" or ends_with_colon(words) or not ends_with_colon(lead_in.words):
            return False
        are_fragments = not (wording.has_stop(last.words) or wording.has_stop(words))
        return are_fragments or (wording.disowns(lead_in.words) and last.told[-1] == last.block.place)

    def _word_count(self, block: Block) -> int:
        return len(self._text[block.place.start : block.place.end].split())


def _up_to_last(path: Parents, test: Callable[[Parent], bool]) -> Parents:
    while path and not test(path[-1]):
        path = path[:-1]
    return path


def _is_heading(parent: Parent) -> bool:
    return parent.block.kind == "heading"


def _is_indented_under(block: Block, parent: Parent) -> bool:
    return parent.block.kind == "item" and _is_deeper(block, parent.block)


def _is_deeper(block: Block, other: Block) -> bool:
    return block.indent > other.indent + 1  # A difference of one only aligns "9." with "10.".


def _may_hold(parent: Parent, item: Block) -> bool:
    """Tell whether a list may stand under this block. Chatbots often leave a nested list unindented."""
    if _is_heading(parent):
        return True
    if parent.block.item is None:
        is_beside = ends_with_colon(parent.words) or not _is_deeper(parent.block, item)
        return parent.block.kind in ("prose", "quotation") and is_beside
    is_lead_in = parent.block.item.number > 0 or ends_with_colon(parent.words) or is_title(parent.words)
    return _is_indented_under(item, parent) or (is_lead_in and not _is_deeper(parent.block, item))


def _is_bound(child: Block, parent: Parent, index: int) -> bool:
    """Tell whether even a whole sentence of this block takes its meaning from the parent."""
    if child.kind == "heading":
        return False
    if parent.block.kind in ("item", "header"):
        return True
    if child.kind == "prose":
        return index == 0 and ends_with_colon(parent.words) and not wording.only_announces(parent.words)
    return wording.points_ahead(parent.words)
