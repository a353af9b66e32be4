import time

import torch

from fairsay.tasks.generate.backends.chat import TOP_LOGPROBS, Encoded


class Row:
    """One reply in the making. It samples for itself, with no setting but the request's."""

    def __init__(self, prompt: Encoded, ends: set[int]) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []
        self.tops: list[dict[int, float]] = []
        self.stopped = False
        self.started = time.monotonic()
        self._ends = ends
        self._random = torch.Generator().manual_seed(prompt.request.local_seed)

    @property
    def done(self) -> bool:
        return self.stopped or len(self.tokens) >= self.prompt.max_tokens

    def choose(self, logits: torch.Tensor) -> int:
        logits = logits.float()
        top = logits.topk(TOP_LOGPROBS)
        rivals: list[int] = top.indices.tolist()
        token = rivals[0]
        if temperature := self.prompt.request.temperature:
            cumulative = (logits / temperature).softmax(-1).cumsum(-1)
            draw = torch.rand((), generator=self._random).item()
            token = int(torch.searchsorted(cumulative, draw * cumulative[-1]))
        if token in self._ends:
            self.stopped = True
        else:
            self.tokens.append(token)
            self.tops.append(dict(zip(rivals, (top.values - logits.logsumexp(-1)).tolist(), strict=True)))
        return token
