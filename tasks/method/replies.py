"""From what a model wrote to a reply: the same rules for every backend."""

import re
from collections.abc import Iterable, Mapping

from fairsay.tasks.method.vocabulary import Choice, Outcome, Reply

Token = tuple[str, Mapping[str, float]]  # A token's text, and the logprobs of the likeliest tokens in its place.

_VERDICT_TOKEN = re.compile(r"\W*(?:(?i:yes|no|fair|unfair|un|not)|[ABC])\W*")
_THINKING_ENDS = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_THINKING_STARTS = re.compile(r"<think(?:ing)?>|\[THINK\]")


def may_be_verdict(token: str) -> bool:
    return _VERDICT_TOKEN.fullmatch(token) is not None


def build_reply(
    content: str | None,
    finish_reason: str | None,
    *,
    reasoning: str | None = None,
    refusal: str | None = None,
    tokens: Iterable[Token] = (),
    prefill: str = "",
) -> Reply:
    """Part the reasoning from the answer, and name the outcome."""
    text = content or ""
    if ends := list(_THINKING_ENDS.finditer(text)):
        reasoning = (reasoning or "") + _THINKING_STARTS.sub("", text[: ends[-1].start()]).strip()
        text = text[ends[-1].end() :]
    # Some servers repeat the prefill, whose own tags must not be read as the answer.
    text = text.strip().removeprefix(prefill.strip()).strip()
    if unfinished := _THINKING_STARTS.match(text):
        reasoning, text = (reasoning or "") + text[unfinished.end() :].strip(), ""

    outcome: Outcome = "answered"
    if finish_reason == "content_filter":
        outcome = "filtered"
    elif refusal or finish_reason == "refusal":
        outcome, text = "refused", refusal or text
    elif not text:
        outcome = "truncated" if unfinished or finish_reason == "length" else "empty"
    return Reply(outcome, text, reasoning or None, finish_reason, _choices(text, list(tokens)))


def _choices(text: str, tokens: list[Token]) -> list[Choice]:
    """Keep the logprobs of verdict words only: all of them would be a hundred times the reply."""
    whole = "".join(token for token, _ in tokens)
    start = whole.rfind(text) if text else -1
    if start < 0:
        return []
    choices: list[Choice] = []
    offset = -start
    for token, top in tokens:
        if top and may_be_verdict(token) and (word := re.search(r"\w", token)) and offset + word.start() >= 0:
            choices.append({"offset": offset + word.start(), "top": {t: round(p, 4) for t, p in top.items()}})
        offset += len(token)
    return choices
