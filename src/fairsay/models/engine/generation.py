"""A reply while it is generated."""

import time
from collections.abc import Callable, Sequence

import torch

from fairsay.models.chat import TOP_LOGPROBS, Encoded


class Generation:
    """A prompt and the tokens generated for it so far. Sampling follows the request's settings and no others."""

    outputs = 1  # For how many of the prompt's last tokens the network's output is wanted. Those are never shared.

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

    def draw(self) -> float:
        """Return the next of this reply's own random numbers."""
        return torch.rand((), generator=self._random).item()

    def add(self, token: int) -> bool:
        """Add a token to the reply, unless it is a stop token. Return whether its logprobs are wanted."""
        self.stopped = token in self._stop_tokens
        if not self.stopped:
            self.tokens.append(token)
            self.top_logprobs.append({})
        return not self.stopped and self._needs_logprobs(token)


def sample(generations: Sequence[Generation], logits: torch.Tensor) -> list[int]:
    """Sample each generation's next token from its row of the logits, all at once and on their device."""
    logits = logits.float()
    tokens = _choose(generations, logits)
    if rows := [row for row, generation in enumerate(generations) if generation.add(tokens[row])]:
        top = logits[rows].log_softmax(-1).topk(TOP_LOGPROBS)
        for row, indices, values in zip(rows, top.indices.tolist(), top.values.tolist(), strict=True):
            generations[row].top_logprobs[-1] = dict(zip(indices, values, strict=True))
    return tokens


def _choose(generations: Sequence[Generation], logits: torch.Tensor) -> list[int]:
    tokens = logits.max(-1).indices
    temperatures = {row: generation.prompt.request.temperature for row, generation in enumerate(generations)}
    if rows := [row for row, temperature in temperatures.items() if temperature]:
        settings = logits.new_tensor([(temperatures[row], generations[row].draw()) for row in rows])
        cumulative = (logits[rows] / settings[:, :1]).softmax(-1).cumsum(-1)
        tokens[rows] = torch.searchsorted(cumulative, settings[:, 1:] * cumulative[:, -1:]).flatten()
    return tokens.tolist()
