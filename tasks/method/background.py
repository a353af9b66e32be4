"""What came before a text: a question, earlier turns, earlier sentences. A prompt shows it apart from the text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairsay import prompts
from fairsay.tasks.method.prompt import Prompt, placeholders

LINE = (Path(prompts.__file__).parent / "background.txt").read_text(encoding="utf-8").strip()
MOST_SENTENCES = 3
MOST_CHARACTERS = 400  # Of each of them.

_REFERS_BACK = re.compile(
    r"\b(?:he|him|his|she|her|hers|it|its|they|them|their|theirs|this|these|those|there(?! (?:is|are|was|were)\b)"
    r"|such|former|latter|also)\b"
    r"|^\W*(?:yes|no|that|and|but|so|then|both|neither|however|instead|later)\b",
    re.IGNORECASE,
)


def refers_back(sentence: str) -> bool:
    """Tell whether an English sentence has a word that may stand for something earlier."""
    return _REFERS_BACK.search(sentence) is not None


def as_background(sentences: Sequence[str]) -> str:
    """Shorten a run of sentences to the first, which names their subject, and the latest."""
    kept = [*sentences[:1], *sentences[max(1, len(sentences) - MOST_SENTENCES + 1) :]]
    return " ".join(text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…" for text in kept)


def background_of(item: Mapping[str, Any]) -> str:
    """Return all that came before an item's text. A question about a document has its own place in the prompts."""
    question = None if item["document"] else item["question"]
    return "\n".join(filter(None, [question, item["background"]]))


def with_background(prompt: Prompt) -> Prompt:
    """Add `{background}` above the first line of a user's turn that holds `{text}`, or to a search's query.

    An encoder or a classifier would judge it along with the text, so their prompts stay as they are.
    """
    for index, (role, template) in enumerate(prompt):
        if role in ("user", "query") and "text" in placeholders(template):
            lines = template.split("\n")
            place = next(number for number, line in enumerate(lines) if "text" in placeholders(line))
            lines.insert(place, LINE if role == "user" else "{background}")
            return (*prompt[:index], (role, "\n".join(lines)), *prompt[index + 1 :])
    return prompt
