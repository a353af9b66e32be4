"""Turns requests into token ids, and token ids into replies, in the same way for both in-process backends."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from fairsay.checkers.replies import thinking
from fairsay.checkers.replies.outcomes import MORE_ROOM, THINKING_TOKENS, Token, build_reply, may_be_verdict
from fairsay.core.backend import Generate, OnReply
from fairsay.core.errors import UsageError
from fairsay.core.model import Model
from fairsay.core.vocabulary import Message, Reply, Request
from fairsay.models.loading import pretrained
from fairsay.models.vicuna import whole_template

log = logging.getLogger(__name__)

# Some templates print today's date, which would change a prompt without changing its key.
TEMPLATE_DATE = date(2025, 1, 1)
TOP_LOGPROBS = 10
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


@dataclass
class Encoded:
    """A request's prompt as the model gets it, and the cap on its reply."""

    request: Request
    text: str
    ids: list[int]
    max_tokens: int
    departures: list[str] = field(default_factory=list)


class Chat:
    """One model's tokenizer and chat template."""

    def __init__(self, model: Model) -> None:
        self._model = model
        # Where mistral_common is installed, a Mistral checkpoint would get a tokenizer that has no chat template.
        self.tokenizer = pretrained(AutoTokenizer, model, mistral_format=False)
        if not (model.spec.chat_template or self.tokenizer.chat_template):
            raise UsageError(
                f"{model.name} has no chat template. In models.toml, set its `chat_template` to vicuna, llama-2 "
                "or a Jinja file."
            )
        template = self.tokenizer.get_chat_template(whole_template(model))
        self._template = _TODAY.sub(lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)
        self.may_be_verdict = cache(lambda token: may_be_verdict(self._decode([token])))
        is_on = bool(model.spec.thinking)
        self._switches = {"enable_thinking": is_on, "thinking": is_on}
        if not is_on:
            self._switches |= thinking.switched_off(self._template)
        self._room_up_to = 0  # The context's size, once the model has shown that it needs room to think.

    def generate_with_room(
        self, generate: Generate, requests: Iterable[Request], record: OnReply, context: int
    ) -> None:
        """Generate replies, and ask once more where thinking met the token cap. Later calls get room at once."""
        cut: dict[str, tuple[Request, Reply]] = {}

        def record_first(request: Request, reply: Reply) -> None:
            had_room = self._model.spec.thinking_tokens or any(MORE_ROOM in note for note in reply.departures)
            fills_context = reply.prompt_tokens + request.max_tokens >= context
            if reply.finish_reason != "length" or not reply.reasoning or had_room or fills_context:
                record(request, reply)
                return
            if not self._room_up_to:
                log.warning("%s thinks before it answers: allowing %s more tokens.", self._model.name, THINKING_TOKENS)
                self._room_up_to = context
            cut[request.key] = request, reply

        def record_second(request: Request, reply: Reply) -> None:
            _, first = cut[request.key]
            reply.prompt_tokens += first.prompt_tokens
            reply.completion_tokens += first.completion_tokens
            record(request, reply)

        generate(requests, record_first)
        if cut:
            generate([request for request, _ in cut.values()], record_second)

    def encode(self, request: Request) -> Encoded:
        """Apply the chat template. Control tokens in the user's text stay plain text."""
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
        room = min(THINKING_TOKENS, self._room_up_to - len(ids) - max_tokens)
        if room > 0:
            max_tokens += room
            departures.append(f"{room} {MORE_ROOM}")
        return Encoded(request, self._apply(messages, tokenize=False), ids, max_tokens, departures)

    def too_long(self, prompt: Encoded, context: int) -> Reply | None:
        """Give the outcome `too_long` if the prompt and its reply cannot fit the context."""
        if len(prompt.ids) + prompt.max_tokens <= context:
            return None
        error = (
            f"{len(prompt.ids):,} tokens and a reply of {prompt.max_tokens} exceed the model's limit of {context:,}."
        )
        return Reply("too_long", error=error)

    def reply(self, prompt: Encoded, ids: list[int], tops: list[dict[int, float]], stopped: bool) -> Reply:
        """Build the reply from the generated tokens. `ids` leave out the token that ended the reply."""
        text = self._decode(ids)
        content = thinking.opened_by(prompt.text) + text
        reply = build_reply(content, "stop" if stopped else "length", tokens=self._tokens(text, ids, tops))
        request = prompt.request
        reply.sent = {"prompt": prompt.text, "temperature": request.temperature, "max_tokens": prompt.max_tokens}
        reply.sent |= {"seed": request.local_seed} if request.temperature else {}
        reply.prompt_tokens, reply.completion_tokens = len(prompt.ids), len(ids) + stopped
        reply.departures = prompt.departures
        return reply

    def _tokens(self, text: str, ids: list[int], tops: list[dict[int, float]]) -> list[Token]:
        """Cut the text before each word that may be a verdict. Tokens decoded one by one would lose spaces."""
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
        return self.tokenizer.apply_chat_template(
            messages,
            chat_template=self._template,
            add_generation_prompt=not prefilled,
            continue_final_message=prefilled,
            **self._switches,
            **options,
        )

    @cached_property
    def _silent(self) -> set[int]:
        """The special tokens that only frame a turn. Any other may mark thinking, so it stays in the text."""
        try:
            turn = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": "?"}], chat_template=self._template, tokenize=False
            )
        except TemplateError:
            turn = ""
        named = [getattr(self.tokenizer, f"{name}_token") for name in ("bos", "eos", "pad", "unk")]
        return {
            index
            for index, token in self.tokenizer.added_tokens_decoder.items()
            if token.special
            and (token.content in named or token.content in turn)
            and not thinking.is_marker(token.content)
        }

    @cached_property
    def _has_system_role(self) -> bool:
        probe: list[Message] = [{"role": "system", "content": "\x01"}, {"role": "user", "content": "?"}]
        try:
            return "\x01" in self._apply(probe, tokenize=False)
        except TemplateError:
            return False
