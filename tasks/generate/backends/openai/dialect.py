"""How a request is put to one endpoint. It starts from what the provider documents, and learns from refusals."""

import logging
import re
from typing import Any, NamedTuple

from fairsay.tasks.generate.backends.openai.failures import Failure
from fairsay.tasks.generate.backends.openai.responses import read_completion, spent_on_thinking
from fairsay.tasks.method.model import ModelSpec, Prefill, Provider
from fairsay.tasks.method.vocabulary import Reply, Request

log = logging.getLogger(__name__)

TOP_LOGPROBS = 5  # The most that Azure gives.
THINKING_TOKENS = 4096

_PREFILL: dict[Provider, Prefill] = {
    "openai": "none",
    "vllm": "continue",
    "llamacpp": "native",
    "ollama": "native",
    "openrouter": "native",
    "mistral": "prefix",
    "deepseek": "prefix",
    "other": "continue",
}
# These servers fill in sampling settings of their own or of the model's, unless they are sent.
_PLAIN_SAMPLING: dict[Provider, dict[str, float]] = {
    "vllm": {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1},
    "llamacpp": {"top_p": 1, "top_k": 0, "min_p": 0, "repeat_penalty": 1},
}
_OPTIONAL = ("temperature", "seed", "top_p", "top_k", "min_p", "repetition_penalty", "repeat_penalty")
_PREFILL_REFUSED = re.compile(
    r"prefill|prefix|assistant|last (?:message|role)|final.message|add_generation_prompt|end with a user"
)
_SYSTEM_REFUSED = re.compile(r"\bsystem\b|developer instruction|roles must alternate")


class Sent(NamedTuple):
    body: dict[str, Any]
    departures: list[str]


class Dialect:
    def __init__(self, spec: ModelSpec, provider: Provider) -> None:
        self._spec = spec
        self._provider = provider
        self._prefill = spec.prefill or _PREFILL[provider]
        # OpenAI has deprecated the older name, and some other servers silently ignore the newer one.
        self._caps = ["max_tokens", "max_completion_tokens"][:: -1 if provider == "openai" else 1]
        self._room = spec.thinking_tokens
        self._dropped: set[str] = set()

    @property
    def _cap(self) -> str:
        return self._caps[self._caps[0] in self._dropped]

    def put(self, request: Request) -> Sent:
        messages: list[Any] = list(request.messages)
        departures = []
        if "system" in self._dropped and messages[0]["role"] == "system":
            messages[:2] = [{"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}]
            departures.append("system text in the user turn")
        body = {"model": self._spec.target, "messages": messages, "temperature": request.temperature}
        body |= {self._cap: request.max_tokens + self._room, "logprobs": True, "top_logprobs": TOP_LOGPROBS}
        body |= _PLAIN_SAMPLING.get(self._provider, {})
        if request.seed is not None:
            body["random_seed" if self._provider == "mistral" else "seed"] = request.seed
        if self._spec.thinking is not None:
            body |= self._thinking_switch(self._spec.thinking)
        if request.prefill and self._prefill == "none":
            departures.append("no prefill")
        elif request.prefill:
            prefix = {"prefix": True} if self._prefill == "prefix" else {}
            messages.append({"role": "assistant", "content": request.prefill, **prefix})
            if self._prefill == "continue":
                body |= {"continue_final_message": True, "add_generation_prompt": False}
        departures += [f"no {name}" for name in ("temperature", "seed", self._cap) if name in self._dropped & {*body}]
        if self._room > self._spec.thinking_tokens:
            departures.append(f"{self._room} more tokens to think")
        body = {name: value for name, value in body.items() if name not in self._dropped}
        return Sent(body | self._spec.extra_body, departures)

    def read(self, body: Any, request: Request, sent: Sent) -> tuple[Reply, bool]:
        """The reply, and whether to ask again because the model had no room to think."""
        reply = read_completion(body, request)
        reply.sent, reply.departures = sent
        if spent_on_thinking(body, reply) and not self._room:
            log.warning("%s thinks before it answers: allowing %s more tokens.", self._spec.model, THINKING_TOKENS)
            self._room = THINKING_TOKENS
        return reply, spent_on_thinking(body, reply) and self.put(request).body != sent.body

    def adapts(self, failure: Failure, request: Request, sent: Sent) -> bool:
        """Whether the request now reads differently, through this refusal or a concurrent one."""
        if failure.kind not in ("rejected", "denied"):
            return False
        if self.put(request).body == sent.body:
            self._learn(failure, sent.body)
        return self.put(request).body != sent.body

    def _learn(self, failure: Failure, body: dict[str, Any]) -> None:
        named = {name for name in body if re.search(rf"\b{name}\b", failure.detail)}
        if "logprobs" in body and re.search(r"log_?prob", failure.detail):
            self._dropped |= {"logprobs", "top_logprobs"}
        elif failure.kind == "denied":  # OpenAI refuses logprobs with a 403, and nothing else.
            return
        elif self._cap in named and re.search(r"support|unknown|unrecognized|not permitted|instead", failure.detail):
            self._dropped.add(self._cap)
        elif optional := named & {*_OPTIONAL}:
            self._dropped |= optional
        elif body["messages"][-1]["role"] == "assistant" and _PREFILL_REFUSED.search(failure.detail):
            self._prefill = "none"
        elif body["messages"][0]["role"] == "system" and _SYSTEM_REFUSED.search(failure.detail):
            self._dropped.add("system")
        else:
            return
        log.warning("%s refused part of a request, which now goes without it: %s.", self._spec.model, failure)

    def _thinking_switch(self, on: bool) -> dict[str, Any]:
        if self._provider == "openrouter":
            return {"reasoning": {"enabled": on}}
        if self._provider == "deepseek":
            return {"thinking": {"type": "enabled" if on else "disabled"}}
        if self._provider in ("openai", "ollama", "mistral"):
            return {} if on else {"reasoning_effort": "none"}
        return {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}
