"""The key-value cache, in two parts: prefixes that prompts share, and the tokens of each sequence after its prefix."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

import torch
from torch import Tensor

from fairsay.models.engine.generation import Generation

# What a sequence is budgeted: its share of the prefixes, which `packed` keeps to, and a long suffix with its reply.
PREFIX_TOKENS_PER_SEQUENCE = 384
TOKENS_PER_SEQUENCE = PREFIX_TOKENS_PER_SEQUENCE + 384
GROWTH_TOKENS = 32
MEMORY = 8 * 2**30  # Fixed, as a batch that followed the free memory would change replies by their rounding.
BATCH_SIZES = (256, 128, 64, 32, 16, 8, 4, 2)


def batch_size_that_fits(network: Any) -> int:
    """Find the largest batch whose keys and values fit in `MEMORY`, or in half of what the weights leave of a GPU."""
    config, memory = network.config, MEMORY
    if network.device.type == "cuda":
        memory = (torch.cuda.mem_get_info(network.device)[1] - network.get_memory_footprint()) // 2
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token_bytes = 2 * config.num_hidden_layers * config.num_key_value_heads * head_size * network.dtype.itemsize
    return next((size for size in BATCH_SIZES if size * TOKENS_PER_SEQUENCE * token_bytes <= memory), 1)


class Computed(Protocol):
    """Tokens whose keys and values are known, so that a prompt which starts with them can copy those."""

    ids: list[int]

    def states(self, layer: int) -> Tensor:
        """Return a layer's keys and values, stacked as (2, head, position, dimension)."""


@dataclass(eq=False)
class SharedPrefix:
    """The tokens that some prompts start with, and their keys and values."""

    ids: list[int]
    cached: int = 0  # How many tokens have their keys and values.
    copy_from: Computed | None = None  # Holds the first `cached` of them, until the first pass copies them.
    scheduled: int = 0  # How many tokens go into the next forward pass.
    layers: dict[int, Tensor] = field(default_factory=dict)

    @property
    def position(self) -> int:
        """The position of the next token to compute."""
        return self.cached

    def pending(self) -> list[int]:
        """Return the tokens that are still to compute."""
        return self.ids[self.cached :]

    def advance(self) -> None:
        """Count the scheduled tokens as cached."""
        self.cached += self.scheduled
        self.copy_from = None

    def states(self, layer: int) -> Tensor:
        """Return a layer's keys and values."""
        return self.layers[layer]

    def extend(self, layer: int, new: Tensor) -> Tensor:
        """Store a layer's new keys and values, and return all so far."""
        if layer not in self.layers:
            self.layers[layer] = new.new_empty(*new.shape[:2], len(self.ids), new.shape[3])
            if self.copy_from and self.cached:
                self.layers[layer][:, :, : self.cached] = self.copy_from.states(layer)[:, :, : self.cached]
        so_far = self.layers[layer][:, :, : self.cached + self.scheduled]
        so_far[:, :, self.cached :] = new
        return so_far


@dataclass(eq=False)
class ActiveSequence:
    """A generation in the batch. Its tokens are the rest of the prompt after the shared prefix, and the reply."""

    generation: Generation
    prefix: SharedPrefix
    slot: int = 0  # Its place in the `SequenceCache`.
    cached: int = 0
    copy_from: Computed | None = None
    scheduled: int = 0

    @property
    def position(self) -> int:
        """The position of the next token to compute, counted from the start of the prompt."""
        return len(self.prefix.ids) + self.cached

    def pending(self) -> list[int]:
        """Return the tokens that are still to compute: the rest of the prompt, or else the last token."""
        if self.generation.done:
            return []
        return self.generation.prompt.ids[self.position :] or self.generation.tokens[-1:]

    def advance(self) -> None:
        """Count the scheduled tokens as cached."""
        self.cached += self.scheduled
        self.copy_from = None

    def copied(self, layer: int) -> Tensor:
        """Return a layer's keys and values of the tokens after the prefix that `copy_from` holds."""
        assert self.copy_from
        return self.copy_from.states(layer)[:, :, len(self.prefix.ids) : self.position]


Segment = SharedPrefix | ActiveSequence  # What can have tokens in a forward pass.


class SequenceCache:
    """The active sequences' keys and values. Those of a layer lie in one tensor, so that one product serves all."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def reserve(self, layer: int, like: Tensor, slots: int, length: int) -> tuple[Tensor, Tensor]:
        """Return a layer's keys and values as (slot, head, position, dimension), grown if they are too small."""
        heads, head_size = like.shape[-2:]
        empty = like.new_empty(0, heads, 0, head_size)
        old = self._layers.get(layer, (empty, empty))
        old_slots, _, old_length, _ = old[0].shape
        if slots <= old_slots and length <= old_length:
            return old
        # Few replies grow long, so the slots that the others have left are given up.
        kept, spare = min(slots, old_slots), slots if slots > old_slots else slots // 4
        slots = min(slots + spare, self._batch_size)
        length = max(old_length, length + -length % GROWTH_TOKENS)
        # Zeros, as a mask does not cancel a NaN. Keys lie transposed, which makes their product three times quicker.
        keys = like.new_zeros(slots, heads, head_size, length).mT
        values = like.new_zeros(slots, heads, length, head_size)
        keys[:kept, :, :old_length], values[:kept, :, :old_length] = (part[:kept] for part in old)
        self._layers[layer] = keys, values
        return keys, values

    def states(self, sequence: ActiveSequence) -> dict[int, Tensor]:
        """Copy out each layer's keys and values of a sequence's tokens after its prefix."""
        return {
            layer: torch.stack([part[sequence.slot, :, : sequence.cached] for part in parts])
            for layer, parts in self._layers.items()
        }

    def close_gaps(self, sequences: list[ActiveSequence]) -> None:
        """Move the sequences into the lowest slots. Decoding reads every slot up to the highest that is in use."""
        free = set(range(len(sequences))) - {sequence.slot for sequence in sequences}
        for sequence in sequences:
            if sequence.slot >= len(sequences):
                slot = free.pop()
                for tensor in chain.from_iterable(self._layers.values()):
                    tensor[slot, :, : sequence.cached] = tensor[sequence.slot, :, : sequence.cached]
                sequence.slot = slot
