import time
from collections.abc import Callable

import torch

from fairsay.tasks.models.chat import TOP_LOGPROBS, Encoded


class Row:
    """One reply in the making. It samples for itself, with no setting but the request's."""

    def __init__(self, prompt: Encoded, ends: set[int], needs_rivals: Callable[[int], bool]) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []
        self.tops: list[dict[int, float]] = []
        self.stopped = False
        self.started = 0.0
        self._ends = ends
        self._needs_rivals = needs_rivals
        self._random = torch.Generator().manual_seed(prompt.request.local_seed)

    @property
    def done(self) -> bool:
        return self.stopped or len(self.tokens) >= self.prompt.max_tokens

    def start(self) -> None:
        self.started = time.monotonic()

    def choose(self, logits: torch.Tensor) -> int:
        logits = logits.float().cpu()
        if temperature := self.prompt.request.temperature:
            cumulative = (logits / temperature).softmax(-1).cumsum(-1)
            draw = torch.rand((), generator=self._random).item()
            token = int(torch.searchsorted(cumulative, draw * cumulative[-1]))
        else:
            token = int(logits.numpy().argmax())  # Several times quicker than torch's.
        if token in self._ends:
            self.stopped = True
        else:
            self.tokens.append(token)
            self.tops.append(_likeliest(logits) if self._needs_rivals(token) else {})
        return token


def _likeliest(logits: torch.Tensor) -> dict[int, float]:
    top = logits.log_softmax(-1).topk(TOP_LOGPROBS)
    return dict(zip(top.indices.tolist(), top.values.tolist(), strict=True))
