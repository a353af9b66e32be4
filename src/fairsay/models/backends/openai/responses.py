"""From the body of a 200 to a reply. A body is a reply only if it has the shape of one."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from fairsay.checkers.replies.outcomes import Token, build_reply
from fairsay.core.providers import MESSAGE_FIELDS, USAGE_FIELDS, ending
from fairsay.core.usage import Usage
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.backends.openai.failures import Failure


class Completion(NamedTuple):
    """A reply, with what else its body says about the model's thinking."""

    reply: Reply
    usage: Usage
    has_message: bool


def read_completion(body: Any, request: Request, finish_reasons: Mapping[str, str]) -> Completion:
    """Read a chat completion, or raise a Failure. `finish_reasons` gives the user's meanings of a provider's."""
    try:
        return _read(body, request, finish_reasons)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Failure("transient", f"HTTP 200, but no completion: {json.dumps(body)[:80]}") from None


def _read(body: Any, request: Request, finish_reasons: Mapping[str, str]) -> Completion:
    if body.get("error"):
        raise _embedded_error(body["error"])
    choice = body["choices"][0]
    finish = _text(choice.get("finish_reason")) or None
    if ending(choice.get("native_finish_reason")) == "filtered":  # OpenRouter's, from the provider behind it.
        finish = choice["native_finish_reason"]
    finish = finish and finish_reasons.get(finish, finish)
    message = choice.get("message") or {}
    content, reasoning = _split_message(message)
    usage = _usage(body.get("usage") or {}, request, content + reasoning)

    error = choice.get("error")
    if error or ending(finish) == "broken":
        failure = _embedded_error(error) if error else Failure("transient", f"HTTP 200, but it broke off: {finish}")
        failure.usage = usage
        raise failure
    if "message" in choice and message.get("content") is None and not (finish or message.get("refusal")):
        raise ValueError

    refusal = _text(message.get("refusal"))
    reply = build_reply(
        content, finish, reasoning=reasoning, refusal=refusal, tokens=_tokens(choice), prefill=request.prefill
    )
    usage.add_to(reply)
    reply.served_by = _text(body.get("model")) or None
    if _was_cut(request, reply):
        reply.outcome, reply.text = "too_long", ""
        reply.error = f"The endpoint cut the prompt to {reply.prompt_tokens:,} tokens."
    return Completion(reply, usage, bool(message))


def _embedded_error(error: Any) -> Failure:
    code = error.get("code") if isinstance(error, dict) else None
    is_status = isinstance(code, int) and 400 <= code < 600
    return Failure.from_response(error["code"] if is_status else 200, json.dumps({"error": error}))


def _split_message(message: dict[str, Any]) -> tuple[str, str]:
    """Return a message's content and its reasoning. A part of an unknown type is neither."""
    fields = [_flatten(message.get(name)) for name in MESSAGE_FIELDS["reasoning_fields"]]
    reasoning = next(filter(None, fields), "")
    content = message.get("content")
    if not isinstance(content, list):
        return _text(content), reasoning
    answers, thoughts = [], []
    for part in content:
        if part["type"] in MESSAGE_FIELDS["reasoning_parts"] or part.get("thought"):
            thoughts.append(_flatten(part))
        elif part["type"] in MESSAGE_FIELDS["answer_parts"]:
            answers.append(_text(part["text"]))
    return "".join(answers), reasoning or "".join(thoughts)


def _flatten(reasoning: Any) -> str:
    """Join the text of reasoning that comes as a string, as a part or as a list of either."""
    if isinstance(reasoning, dict):
        return _flatten([reasoning.get(key) for key in MESSAGE_FIELDS["text_keys"]])
    if isinstance(reasoning, list):
        return "".join(map(_flatten, reasoning))
    return _text(reasoning) if isinstance(reasoning, str) else ""


def _usage(reported: dict[str, Any], request: Request, written: str) -> Usage:
    """Count the billed tokens. What an endpoint does not report is estimated, so that it counts against a budget."""
    prompt, completion, total, reasoning, cached = (
        _count(reported, name) for name in ("prompt", "completion", "total", "reasoning", "cached")
    )
    # Gemini and xAI leave the reasoning out of the completion. Then the total has it, or it is the larger of the two.
    if prompt and total:
        left_out = max(0, total - prompt - completion)
    elif reasoning > completion:
        left_out = reasoning
    else:
        left_out = 0
    return Usage(
        prompt=prompt or request.characters // 4,
        cached=min(cached, prompt),
        completion=completion + left_out or len(written) // 4,
        hidden=max(reasoning, left_out),
    )


def _count(reported: dict[str, Any], name: str) -> int:
    for path in USAGE_FIELDS[name]:
        value: Any = reported
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value:
            return max(0, int(value))
    return 0


def _was_cut(request: Request, reply: Reply) -> bool:
    """Say whether the endpoint dropped part of the prompt. No text has fewer tokens than words."""
    if reply.prompt_tokens < 1000:
        return False
    return reply.prompt_tokens < 0.8 * sum(len(message["content"].split()) for message in request.messages)


def _text(value: str | None) -> str:
    """Make a string safe to store: a reply cut inside an emoji ends in half a character, which UTF-8 cannot hold."""
    return "" if value is None else value.encode(errors="replace").decode()


def _tokens(choice: Any) -> list[Token]:
    try:
        return [
            (entry["token"], {rival["token"]: float(rival["logprob"]) for rival in entry["top_logprobs"]})
            for entry in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError):
        return []  # A paid reply is not thrown away over its logprobs.
