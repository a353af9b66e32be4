"""The keys and values of the sequences that finished last, for a later stage whose prompts continue them."""

from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor

from fairsay.models.engine.cache import ActiveSequence, SequenceCache, SharedPrefix

MEMORY = 2**29
OPENING_TOKENS, MOST_PROMPTS = 8, 3


@dataclass(eq=False)
class FinishedSequence:
    """A prompt and its reply, less the last token if that was never computed."""

    ids: list[int]
    prefix: SharedPrefix
    after_prefix: dict[int, Tensor]

    def states(self, layer: int) -> Tensor:
        """Return a layer's keys and values."""
        own = self.after_prefix[layer]
        return torch.cat([self.prefix.states(layer), own], dim=2) if self.prefix.ids else own


class RecentSequences:
    """As many of the latest sequences as fit in `MEMORY`. With a `dtype`, they are rounded to it."""

    def __init__(self, dtype: torch.dtype | None = None) -> None:
        self._dtype = dtype
        self.finished: deque[FinishedSequence] = deque()

    def add(self, sequence: ActiveSequence, cache: SequenceCache) -> None:
        """Keep a sequence that has just finished, and drop the oldest to make room."""
        ids = sequence.generation.prompt.ids + sequence.generation.tokens
        own = {layer: states.to(self._dtype) for layer, states in cache.states(sequence).items()}
        self.finished.append(FinishedSequence(ids[: sequence.position], sequence.prefix, own))
        while self._bytes() > MEMORY:
            self.finished.popleft()

    def _bytes(self) -> int:
        prefixes = {sequence.prefix for sequence in self.finished}
        held = [prefix.layers for prefix in prefixes] + [sequence.after_prefix for sequence in self.finished]
        return sum(tensor.nbytes for layers in held for tensor in layers.values())


class LatestPrefixes:
    """The latest shared prefix of each prompt, so that the next call computes only what follows it."""

    def __init__(self) -> None:
        self._by_opening: dict[tuple[int, ...], SharedPrefix] = {}
        self.finished = self._by_opening.values()

    def add(self, sequence: ActiveSequence, cache: SequenceCache) -> None:
        """Keep a finished sequence's prefix, in place of the one that opens with the same tokens."""
        if len(sequence.prefix.ids) >= OPENING_TOKENS:
            opening = tuple(sequence.prefix.ids[:OPENING_TOKENS])
            self._by_opening.pop(opening, None)
            self._by_opening[opening] = sequence.prefix
            if len(self._by_opening) > MOST_PROMPTS:
                del self._by_opening[next(iter(self._by_opening))]
