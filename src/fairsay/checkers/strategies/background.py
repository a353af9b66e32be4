"""What came before a text: a question, earlier turns, earlier sentences. A prompt shows it apart from the text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairsay import prompts
from fairsay.checkers.spans.wording import is_fragment
from fairsay.checkers.strategies.prompt import Prompt, placeholders
from fairsay.core.vocabulary import ANY_QUESTION

LINE = (Path(prompts.__file__).parent / "background.txt").read_text(encoding="utf-8").strip()


def background_of(item: Mapping[str, Any], *, with_question: bool = False) -> str:
    """Return all that came before an item's text.

    A question about a document has its own place in most prompts, so it is only included `with_question`.
    """
    is_shown = item["document"] is None or (with_question and item["question"] != ANY_QUESTION)
    return "\n".join(filter(None, [item["question"] if is_shown else None, item["background"]]))


def as_statement(text: str, background: str) -> str:
    """Complete a fragment, such as an item of a list, with the line that leads in to it."""
    lead_in = background.rpartition("\n")[2]
    return f"{lead_in} {text}" if lead_in and is_fragment(text) else text


def with_background(prompt: Prompt, text: str) -> Prompt:
    """Add `{background}` above the first line of a user's turn that holds `{text}`, or to a search's query.

    A whole sentence as `{statement}` has it above its paragraph. Any nearer, it doubled the false alarms on
    training answers. An encoder or a classifier would judge it along with the text, so their prompts stay as they are.
    """
    for index, (role, template) in enumerate(prompt):
        for name, between in {"text": "\n", "statement": "\n\n"}.items():
            if (
                role in ("user", "query")
                and name in placeholders(template)
                and (name == "text" or not is_fragment(text))
            ):
                parts = template.split(between)
                place = next(number for number, part in enumerate(parts) if name in placeholders(part))
                parts.insert(place, LINE if role == "user" else "{background}")
                return (*prompt[:index], (role, between.join(parts)), *prompt[index + 1 :])
    return prompt
