"""A request as token ids. Both in-process backends use this, so they see the same prompt."""

import re
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from fairsay.tasks.method.errors import UsageError
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.replies import Token, build_reply, may_be_verdict
from fairsay.tasks.method.vocabulary import Message, Reply, Request
from fairsay.tasks.models.loading import pretrained

# Some templates print today's date, which would change a prompt without changing its key.
TEMPLATE_DATE = date(2025, 1, 1)
TOP_LOGPROBS = 10
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


@dataclass
class Encoded:
    request: Request
    text: str
    ids: list[int]
    max_tokens: int
    departures: list[str] = field(default_factory=list)


class Chat:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.tokenizer = pretrained(AutoTokenizer, model)
        if not (model.spec.chat_template or self.tokenizer.chat_template):
            raise UsageError(
                f"{model.name} has no chat template. In models.toml, set its `chat_template` to vicuna, llama-2 "
                "or a Jinja file."
            )
        template = self.tokenizer.get_chat_template(model.spec.chat_template)
        self._template = _TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)
        self.may_be_verdict = cache(lambda token: may_be_verdict(self._decode([token])))

    def encode(self, request: Request) -> Encoded:
        messages, departures = request.messages, []
        if messages[0]["role"] == "system" and not self._has_system_role:
            system, user, *rest = messages
            messages = [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]
            departures.append("system text in the user turn")
        if request.prefill:
            messages = [*messages, {"role": "assistant", "content": request.prefill}]
        try:
            ids = self._apply(messages, tokenize=True, sanitize_control_tokens=True, return_dict=False)
        except TemplateError as error:
            raise UsageError(f"The chat template of {self._model.name} refuses this prompt: {error}") from None
        max_tokens = request.max_tokens + self._model.spec.thinking_tokens
        return Encoded(request, self._apply(messages, tokenize=False), ids, max_tokens, departures)

    def too_long(self, prompt: Encoded, context: int) -> Reply | None:
        if len(prompt.ids) + prompt.max_tokens <= context:
            return None
        error = f"{len(prompt.ids):,} tokens and room for {prompt.max_tokens} more exceed a context of {context:,}."
        return Reply("too_long", error=error)

    def reply(self, prompt: Encoded, ids: list[int], tops: list[dict[int, float]], stopped: bool) -> Reply:
        """`ids` leave out the token that ended the reply."""
        text = self._decode(ids)
        # Some templates open the thinking themselves.
        opened = "<think>" if prompt.text.rstrip().endswith("<think>") else ""
        reply = build_reply(opened + text, "stop" if stopped else "length", tokens=self._tokens(text, ids, tops))
        request = prompt.request
        reply.sent = {"prompt": prompt.text, "temperature": request.temperature, "max_tokens": prompt.max_tokens}
        reply.sent |= {"seed": request.local_seed} if request.temperature else {}
        reply.prompt_tokens, reply.completion_tokens = len(prompt.ids), len(ids) + stopped
        reply.departures = prompt.departures
        return reply

    def _tokens(self, text: str, ids: list[int], tops: list[dict[int, float]]) -> list[Token]:
        """The text, cut before each word that may be a verdict. Tokens decoded one by one would lose spaces."""
        starts: dict[int, dict[str, float]] = {0: {}}
        for index, (token, top) in enumerate(zip(ids, tops, strict=False)):
            if self.may_be_verdict(token):
                rivals = sorted(top.items(), key=lambda rival: rival[1])
                starts[len(self._decode(ids[:index]))] = {self._decode([rival]): p for rival, p in rivals}
                starts.setdefault(len(self._decode(ids[: index + 1])), {})
        bounds = [*sorted(starts), len(text)]
        return [(text[start:end], starts[start]) for start, end in pairwise(bounds)]

    def _decode(self, ids: list[int]) -> str:
        shown = [token for token in ids if token not in self._silent]
        return str(self.tokenizer.decode(shown, clean_up_tokenization_spaces=False))

    def _apply(self, messages: list[Message], **options: bool) -> Any:
        prefilled = messages[-1]["role"] == "assistant"
        thinking = bool(self._model.spec.thinking)
        return self.tokenizer.apply_chat_template(
            messages,
            chat_template=self._template,
            add_generation_prompt=not prefilled,
            continue_final_message=prefilled,
            enable_thinking=thinking,
            thinking=thinking,
            **options,
        )

    @cached_property
    def _silent(self) -> set[int]:
        """Special tokens, but for those that mark the thinking."""
        added = self.tokenizer.added_tokens_decoder.items()
        return {index for index, token in added if token.special and "think" not in token.content.lower()}

    @cached_property
    def _has_system_role(self) -> bool:
        probe: list[Message] = [{"role": "system", "content": "\x01"}, {"role": "user", "content": "?"}]
        try:
            return "\x01" in self._apply(probe, tokenize=False)
        except TemplateError:
            return False
