"""How a request is put to one endpoint. It starts from what the provider documents, and learns from refusals."""

import logging
import re
from typing import Any, NamedTuple

from fairsay.checkers.replies.outcomes import MORE_ROOM, THINKING_TOKENS
from fairsay.core.model import ModelSpec
from fairsay.core.providers import PREFILLS, PROVIDERS, ending, refuses
from fairsay.core.usage import CutThinking, Usage
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.backends.openai.failures import Failure
from fairsay.models.backends.openai.responses import Completion, read_completion

log = logging.getLogger(__name__)

_LOGPROBS = {"logprobs": True, "top_logprobs": 5}  # Five is the most that Azure gives.


class Sent(NamedTuple):
    """A request as it went out: its body, how that departs from what was meant, and what it was built with."""

    body: dict[str, Any]
    departures: list[str]
    extra_tokens: int = 0
    logprobs: bool = True


class Dialect:
    """Writes requests for one endpoint and reads its replies."""

    def __init__(self, spec: ModelSpec, provider: str) -> None:
        self.extra_tokens = 0  # For thinking that the settings did not announce.
        self.batch_tokens = spec.batch_tokens  # The most that may wait in batches at once.
        self._spec = spec
        self.provider = PROVIDERS[provider]
        self._prefill = spec.prefill or self.provider.prefill
        switches = {True: self.provider.thinking_on, False: self.provider.thinking_off, None: {}}
        self._thinking_switch = switches[spec.thinking]
        self._dropped = set(self.provider.ignores)
        self._logprobs_have_worked = False
        self._warned: set[str] = set()

    @property
    def _cap(self) -> str:
        """The name of the parameter that caps a reply's tokens."""
        preferred, fallback = self.provider.token_caps
        return fallback if preferred in self._dropped else preferred

    def put(self, request: Request, extra_tokens: int = 0, *, logprobs: bool = True) -> Sent:
        """Build a request's body, without the parts that the endpoint refuses or ignores."""
        messages: list[Any] = list(request.messages)
        departures = []
        if "system" in self._dropped and messages[0]["role"] == "system":
            messages[:2] = [{"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}]
            departures.append("system text in the user turn")

        body = {"model": self._spec.target, "messages": messages, "temperature": request.temperature}
        body[self._cap] = self._token_cap(request, extra_tokens)
        body |= (_LOGPROBS if logprobs else {}) | self.provider.sampling | self._thinking_switch
        if request.seed is not None:
            body[self.provider.seed] = request.seed
        if request.prefill and self._prefill == "none":
            departures.append("no prefill")
        elif request.prefill:
            style = PREFILLS[self._prefill]
            messages.append({"role": "assistant", "content": request.prefill, **style.get("message", {})})
            body |= style.get("body", {})

        dropped = self._dropped.intersection(body)
        departures += [f"no {name}" for name in ("temperature", self.provider.seed, self._cap) if name in dropped]
        if dropped.intersection(self._thinking_switch):
            departures.append("no thinking switch")
        if request.temperature > self.provider.max_temperature:
            departures.append(f"temperature {self.provider.max_temperature:g}")
        if extra_tokens:
            departures.append(f"{extra_tokens} {MORE_ROOM}")
        body = {name: value for name, value in body.items() if name not in dropped} | self._spec.extra_body
        return Sent(body, departures, extra_tokens, logprobs and "logprobs" not in dropped)

    def read(self, body: Any, request: Request, sent: Sent) -> Reply:
        """Read the body of a 200, or raise a Failure. The reply is a CutThinking where more tokens would mend it."""
        completion = read_completion(body, request, self._spec.finish_reasons)
        reply = completion.reply
        reply.sent, reply.departures = sent.body, sent.departures
        if self.provider.ignores_model_name and reply.served_by not in (None, self._spec.target):
            self._warn_once(f"is answered by {reply.served_by!r}: this server ignores the name that is asked for.")
        self._logprobs_have_worked |= sent.logprobs
        if _thinking_was_cut(completion, self._token_cap(request, sent.extra_tokens)):
            reply = self._make_room(reply, request, sent)
            if not (isinstance(reply, CutThinking) or completion.has_message or reply.finish_reason):
                failure = Failure("transient", "HTTP 200, but with no message and no finish reason")
                failure.usage = completion.usage
                raise failure
        elif ending(reply.finish_reason) == "unknown":
            self._warn_once(
                f"ends replies with the unknown finish reason {reply.finish_reason!r}, so they get no verdict. "
                "Say what it means with `finish_reasons` in models.toml."
            )
        elif reply.outcome == "empty" and reply.reasoning:
            self._warn_once(
                "wrote only reasoning (as in `reasoning_content`) and no answer, which gives no verdict. The server's "
                "reasoning parser may not suit the model, or may miss that `thinking` is off."
            )
        return reply

    def read_out_of_tokens(self, request: Request, sent: Sent) -> Reply:
        """Build the reply for an error that says that the cap was reached. It has no usage, so the cap is billed."""
        reply = Reply("truncated", finish_reason="length", sent=sent.body, departures=sent.departures)
        Usage(prompt=request.characters // 4, completion=self._token_cap(request, sent.extra_tokens)).add_to(reply)
        return self._make_room(reply, request, sent)

    def adapts(self, failure: Failure, request: Request, sent: Sent) -> bool:
        """Learn from a refusal, and say whether the request would now differ, through this one or a concurrent one."""

        def differs() -> bool:
            return self.put(request, sent.extra_tokens, logprobs=sent.logprobs).body != sent.body

        if failure.cause in ("rejected", "denied"):
            if not differs():
                self._learn(failure, sent.body)
            return differs()
        return failure.status == 500 and differs()

    def note_logprobs_failed(self) -> None:
        """Take note of a call that succeeded only without logprobs. If none has had them, no later one asks."""
        self._warn_once("answers 500 when asked for logprobs. Such calls go without them, and get no score.")
        if not self._logprobs_have_worked:
            self._dropped.update(_LOGPROBS)

    def _token_cap(self, request: Request, extra_tokens: int) -> int:
        return request.max_tokens + self._spec.thinking_tokens + extra_tokens

    def _make_room(self, reply: Reply, request: Request, sent: Sent) -> Reply:
        """Raise the cap of later calls, unless it is raised already or is the user's choice."""
        is_fixed = self._spec.thinking_tokens or self._cap in self._dropped.union(self._spec.extra_body)
        if is_fixed or sent.extra_tokens:
            cap = self._token_cap(request, sent.extra_tokens)
            self._warn_once(f"reached its cap of {cap:,} tokens while thinking. Raise `thinking_tokens`.")
            return reply
        self._warn_once(f"thinks before it answers: allowing {THINKING_TOKENS} more tokens.")
        self.extra_tokens = THINKING_TOKENS
        return CutThinking(**vars(reply))

    def _learn(self, failure: Failure, body: dict[str, Any]) -> None:
        """Drop the part of the request that a refusal blames."""
        detail, messages = failure.detail, body["messages"]
        named = {name for name in body if re.search(rf"\b{name}\b", detail)}
        sampling = {"temperature", self.provider.seed, *self.provider.sampling}
        switch = set(self._thinking_switch).intersection(body)
        if "logprobs" in body and refuses("logprobs", detail):
            self._dropped.update(_LOGPROBS)
        elif failure.cause == "denied":  # OpenAI refuses logprobs with a 403, and nothing else.
            return
        elif self._cap in named and refuses("token_cap", detail):
            self._dropped.add(self._cap)
        elif named & sampling:
            self._dropped |= named & sampling
        elif named & switch:
            self._dropped |= switch
        elif messages[-1]["role"] == "assistant" and refuses("prefill", detail):
            self._prefill = "none"
        elif messages[0]["role"] == "system" and refuses("system", detail):
            self._dropped.add("system")
        elif switch and refuses("thinking", detail):
            self._dropped |= switch
        else:
            return
        message = "%s refused part of a request (%s), which now goes without it."
        log.warning(message, self._spec.model, failure.summary, extra={"excerpt": failure.excerpt})

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s %s", self._spec.model, text)


def _thinking_was_cut(completion: Completion, cap: int) -> bool:
    """Say whether reasoning, shown or hidden, left the answer too few tokens."""
    reply, usage, has_message = completion
    ended = ending(reply.finish_reason)
    if reply.outcome in ("filtered", "refused", "too_long", "error"):
        return False
    if not has_message:
        return True
    nothing_to_show = not reply.text and usage.completion >= cap
    return ended == "length" and bool(reply.reasoning or usage.hidden or nothing_to_show)
