"""The check of every 200: a body is a reply only if it has the shape of one."""

import json
from typing import Any

from fairsay.tasks.generate.backends.openai.failures import Failure
from fairsay.tasks.method.replies import Token, build_reply
from fairsay.tasks.method.vocabulary import Reply, Request

_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


def read_completion(body: Any, request: Request) -> Reply:
    try:
        return _read(body, request)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Failure("transient", f"HTTP 200, but no completion: {json.dumps(body)[:80]}") from None


def _read(body: Any, request: Request) -> Reply:
    if error := body.get("error") or body["choices"][0].get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise Failure.from_response(code if isinstance(code, int) else 200, json.dumps({"error": error}))
    choice = body["choices"][0]
    finish = _text(choice.get("finish_reason")) or None
    if finish in _BROKEN_OFF:
        raise Failure("transient", f"HTTP 200, but the reply broke off: {finish}")
    message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
    content, reasoning = message.get("content"), message.get("reasoning") or message.get("reasoning_content")
    if isinstance(content, list):  # Mistral's reasoning models answer in typed parts.
        thoughts = [piece for part in content if part["type"] == "thinking" for piece in part["thinking"]]
        reasoning = reasoning or "".join(piece.get("text", "") for piece in thoughts)
        content = "".join(part["text"] for part in content if part["type"] == "text")
    if content is None and finish is None and not message.get("refusal"):
        raise ValueError
    usage = body.get("usage") or {}
    reply = build_reply(
        _text(content),
        "length" if finish == "model_length" else finish,
        reasoning=_text(reasoning),
        refusal=_text(message.get("refusal")),
        tokens=_tokens(choice),
        prefill=request.prefill,
    )
    # An endpoint that reports no usage must still count against a budget.
    reply.prompt_tokens = int(usage.get("prompt_tokens") or request.characters // 4)
    reply.completion_tokens = int(usage.get("completion_tokens") or len(reply.text + (reply.reasoning or "")) // 4)
    reply.cached_tokens = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    reply.served_by = _text(body.get("model")) or None
    if _was_cut(request, reply):
        reply.outcome, reply.text = "too_long", ""
        reply.error = f"The endpoint cut the prompt to {reply.prompt_tokens:,} tokens."
    return reply


def spent_on_thinking(body: Any, reply: Reply) -> bool:
    """The cap was reached, and reasoning took a share of it."""
    details = (body.get("usage") or {}).get("completion_tokens_details") or {}
    return reply.finish_reason == "length" and bool(reply.reasoning or details.get("reasoning_tokens"))


def _was_cut(request: Request, reply: Reply) -> bool:
    """Ollama drops what does not fit without an error. No tokenizer makes fewer tokens than words."""
    if reply.prompt_tokens < 1000:
        return False
    return reply.prompt_tokens < 0.8 * sum(len(message["content"].split()) for message in request.messages)


def _text(value: str | None) -> str:
    """A reply cut inside an emoji ends in half a character, which UTF-8 cannot hold."""
    return "" if value is None else value.encode(errors="replace").decode()


def _tokens(choice: Any) -> list[Token]:
    try:
        return [
            (entry["token"], {rival["token"]: float(rival["logprob"]) for rival in entry["top_logprobs"]})
            for entry in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError):
        return []  # A paid reply is not thrown away over its logprobs.
