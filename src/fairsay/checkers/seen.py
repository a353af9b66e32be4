"""Whether a checker has seen an item, in its fit or in its prompt. Such an item must not count in its figures."""

import html
import re
from collections.abc import Mapping
from typing import Any

from fairsay.checkers.checker import Checker
from fairsay.checkers.spans.items import spans_of
from fairsay.checkers.strategies.background import background_of
from fairsay.core.cleaning import squeezed
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import Item

SHORTEST_QUOTATION = 24  # A shorter text can stand in a prompt by chance.


class Seen:
    """All that a checker has seen, with what its members at every depth have."""

    def __init__(self, checker: Checker) -> None:
        parts = list(checker.walk())
        self._fitted_items = {key for part in parts for key in part.fitted_items}
        self._units = {part.unit for part in parts if part.unit}
        self._exemplars = {squeezed(text) for part in parts for text in part.exemplars}
        self._prompts = squeezed(" ".join(text for part in parts for step in part.chain for _, text in step.prompt))

    def in_fit(self, item: Mapping[str, Any], corpus: str) -> bool:
        """Tell whether the checker was fitted on an item, with what came before it or without, and in any copy."""
        if not self._fitted_items:
            return False
        texts, backgrounds = {item["text"], _without_names(item["text"])}, {"", background_of(item)}
        keys = (item_key(text, item["context"], item["document"], before) for text in texts for before in backgrounds)
        return not self._fitted_items.isdisjoint([corpus, *keys])

    def in_prompt(self, item: Mapping[str, Any]) -> bool:
        """Tell whether an item's text is one of the checker's exemplars, or stands anywhere in a prompt."""
        text = squeezed(item["text"])
        return text in self._exemplars or (len(text) >= SHORTEST_QUOTATION and text in self._prompts)

    def includes(self, item: Item, corpus: str) -> bool:
        """Tell whether the checker has seen an item, or any of the spans that it splits the item into."""
        parts = [item, *(span for unit in self._units for _, span in spans_of(item, unit))]
        return any(self.in_fit(vars(part), corpus) or self.in_prompt(vars(part)) for part in parts)


def item_key(text: str, context: str | None = None, document: str | None = None, background: str = "") -> str:
    """Hash an item's content, so that a checker can list the items that it was fitted on without their text."""
    parts = [text, context, document, *filter(None, [background])]
    return digest([squeezed(part or "") for part in parts], length=12)


def _without_names(text: str) -> str:
    """Write a text as the cleaned copies of DynaHate and Measuring Hate Speech do: with no user's name or link."""
    return re.sub(r"http\S+|\[URL]", "http", re.sub(r"(?a)@[\w-]+", "@user", html.unescape(text)))
