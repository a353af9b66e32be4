"""What Ollama does to a prompt without saying so. Its replies do not show it, so it is asked."""

import json
from typing import Any

import openai

from fairsay.core.vocabulary import Reply
from fairsay.models.backends.openai.client import CONNECT_SECONDS, Client
from fairsay.models.backends.openai.failures import Failure

_PROBE = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One, two,"}]


class Ollama:
    """Reads a model's rendered prompts and context size. A version that shows neither gets the benefit of the doubt."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._name = client.model.spec.target
        self._context: int | None = None

    async def continues_prefill(self) -> bool:
        """Say whether the model's template leaves a last assistant turn open. Some close it and start another."""
        rendered = await self._render(_PROBE)
        return rendered is None or rendered.rstrip().endswith(_PROBE[-1]["content"])

    async def check(self, reply: Reply) -> Reply:
        """Return the reply, or `too_long` if the model did not see all of the prompt."""
        self._context = self._context or await self._context_size()
        tokens = reply.prompt_tokens + reply.completion_tokens
        is_full = self._context is not None and tokens > self._context
        if not is_full and not await self._dropped_a_turn(reply.sent["messages"]):
            return reply
        error = "Ollama cut the prompt to fit its context. Raise OLLAMA_CONTEXT_LENGTH, or the model's `num_ctx`."
        return Reply(
            "too_long", prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens, error=error
        )

    async def _dropped_a_turn(self, messages: list[Any]) -> bool:
        """Say whether the oldest turn was left out, as it is before any text is cut."""
        turns = [message["content"] for message in messages if message["role"] != "system"]
        rendered = await self._render(messages) if len(turns) > 1 else None
        return rendered is not None and turns[0].strip() not in rendered

    async def _render(self, messages: list[Any]) -> str | None:
        body = {"model": self._name, "messages": messages, "max_tokens": 1, "_debug_render_only": True}
        try:
            return str((await self._client.complete(body))["_debug_info"]["rendered_template"])
        except (Failure, LookupError, TypeError):
            return None

    async def _context_size(self) -> int | None:
        """Read the context that the model was loaded with, which is not the one that it was trained for."""
        url = f"{self._client.endpoint.url.removesuffix('/v1')}/api/ps"
        names = (self._name.lower(), f"{self._name.lower()}:latest")
        try:
            loaded = json.loads(await self._client.api.get(url, cast_to=bytes, options={"timeout": CONNECT_SECONDS}))
            return next(
                (int(entry["context_length"]) for entry in loaded["models"] if entry["name"].lower() in names), None
            )
        except (openai.APIError, ValueError, LookupError, TypeError):
            return None
