"""Turns what a model wrote into a reply, by the same rules for every backend and for stored calls."""

import re
from collections.abc import Iterable, Mapping

from fairsay.checkers.replies import thinking
from fairsay.core.providers import ending
from fairsay.core.vocabulary import Choice, Reply

Token = tuple[str, Mapping[str, float]]  # A token's text, and the logprobs of the likeliest tokens in its place.

THINKING_TOKENS = 4096  # The room that a model gets once its thinking has met the token cap.
MORE_ROOM = "more tokens to think"  # The departure of such a call, after the number.

_VERDICT_TOKEN = re.compile(r"\W*(?:(?i:yes|no|fair|unfair|un|not)|[ABC])\W*")


def may_be_verdict(token: str) -> bool:
    """Tell whether a token is a word that a verdict could be read from."""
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
    """Separate the reasoning from the answer, and name the outcome.

    A reply with a finish reason or markup that we do not know is `unparsed`. It keeps its text, and `error` says why.
    """
    reply, tail = _read(content or "", finish_reason, reasoning, prefill)
    if refusal and reply.outcome != "filtered":
        return Reply("refused", refusal, reply.reasoning, finish_reason)
    reply.choices = _choices(reply.text, tail, list(tokens))
    return reply


def reread(stored: Reply, *, prefill: str = "", prompt: str = "") -> Reply:
    """Apply today's rules to a reply that earlier ones may have built. `prompt` is the rendered prompt, or its end."""
    how_it_ended = ending(stored.finish_reason)
    content = stored.text
    if stored.outcome == "answered" and how_it_ended == "length" and not stored.reasoning:
        content = thinking.opened_by(prompt) + content
    has_markup = thinking.has_markup(content)

    is_plain_answer = stored.outcome == "answered" and how_it_ended in ("complete", "length") and not has_markup
    stopped_while_thinking = stored.outcome == "truncated" and how_it_ended == "complete"
    if is_plain_answer or stopped_while_thinking or stored.outcome in ("refused", "filtered"):
        return stored

    # A prefill at the very start was removed when the reply was stored. One behind markup was not.
    reply, tail = _read(content, stored.finish_reason, stored.reasoning, prefill if has_markup else "")
    start = len(stored.text) - len(tail) - len(reply.text)
    reply.choices = [
        {"offset": choice["offset"] - start, "top": choice["top"]}
        for choice in stored.choices
        if 0 <= choice["offset"] - start < len(reply.text)
    ]
    return reply


def _read(content: str, finish_reason: str | None, reasoning: str | None, prefill: str) -> tuple[Reply, str]:
    """Build a reply without its logprobs. Also give what follows the answer in `content`."""
    how_it_ended = ending(finish_reason)
    split = thinking.split(content, cut=how_it_ended == "length")
    # Some servers repeat the prefill, whose tags must not be read as the answer.
    text = content[split.start : split.end].removeprefix(prefill.strip()).lstrip()
    reply = Reply("answered", text, (reasoning or "") + split.thinking or None, finish_reason)

    if how_it_ended == "filtered":
        reply.outcome = "filtered"
    elif how_it_ended == "refused":
        reply.outcome = "refused"
    elif how_it_ended == "broken":
        reply.outcome, reply.error = "unparsed", f"The reply broke off, with the finish reason {finish_reason!r}."
    elif how_it_ended == "unknown":
        reply.outcome, reply.error = "unparsed", f"The finish reason {finish_reason!r} is unknown."
    elif not text:
        reply.outcome = "truncated" if split.unfinished or how_it_ended == "length" else "empty"
    elif markup := thinking.unknown_markup(text):
        reply.outcome, reply.error = "unparsed", f"The reply holds the control markup {markup!r}, which is unknown."
    return reply, content[split.end :]


def _choices(text: str, tail: str, tokens: list[Token]) -> list[Choice]:
    """Keep the logprobs of verdict words only: all of them would be a hundred times the reply."""
    whole = "".join(token for token, _ in tokens)
    start = whole.rstrip().removesuffix(tail.strip()).rfind(text) if text else -1
    if start < 0:
        return []
    choices: list[Choice] = []
    offset = -start
    for token, top in tokens:
        word = re.search(r"\w", token) if top and may_be_verdict(token) else None
        if word and offset + word.start() >= 0:
            rounded = {rival: round(logprob, 4) for rival, logprob in top.items()}
            choices.append({"offset": offset + word.start(), "top": rounded})
        offset += len(token)
    return choices
