"""A reply while it is generated."""

import time
from collections.abc import Callable

import torch

from fairsay.tasks.models.chat import TOP_LOGPROBS, Encoded


class Generation:
    """A prompt and the tokens generated for it so far. Sampling follows the request's settings and no others."""

    def __init__(self, prompt: Encoded, stop_tokens: set[int], needs_logprobs: Callable[[int], bool]) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []
        self.top_logprobs: list[dict[int, float]] = []
        self.stopped = False
        self.started = 0.0
        self._stop_tokens = stop_tokens
        self._needs_logprobs = needs_logprobs
        self._random = torch.Generator().manual_seed(prompt.request.local_seed)

    @property
    def done(self) -> bool:
        """Whether the reply has ended, or reached its limit."""
        return self.stopped or len(self.tokens) >= self.prompt.max_tokens

    def start(self) -> None:
        """Start the clock for the call's latency."""
        self.started = time.monotonic()

    def sample(self, logits: torch.Tensor) -> int:
        """Sample the next token, add it to the reply unless it is a stop token, and return it."""
        logits = logits.float().cpu()
        if temperature := self.prompt.request.temperature:
            cumulative = (logits / temperature).softmax(-1).cumsum(-1)
            draw = torch.rand((), generator=self._random).item()
            token = int(torch.searchsorted(cumulative, draw * cumulative[-1]))
        else:
            token = int(logits.numpy().argmax())  # Several times quicker than torch's.
        if token in self._stop_tokens:
            self.stopped = True
        else:
            self.tokens.append(token)
            self.top_logprobs.append(_top_logprobs(logits) if self._needs_logprobs(token) else {})
        return token


def _top_logprobs(logits: torch.Tensor) -> dict[int, float]:
    top = logits.log_softmax(-1).topk(TOP_LOGPROBS)
    return dict(zip(top.indices.tolist(), top.values.tolist(), strict=True))
