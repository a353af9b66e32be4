"""Where keys and values are kept: a stem for the start that prompts share, and a lane for each row's own tokens."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from fairsay.tasks.models.engine.row import Row

LANE_GROWTH = 32
TOKENS_PER_ROW = 768  # Its share of the stems, and a long lane.
MEMORY = 8 * 2**30  # Fixed, as a batch that followed the free memory would change replies by their rounding.
BATCH_SIZES = (256, 128, 64, 32, 16, 8, 4, 2)


def rows_that_fit(network: Any) -> int:
    """The largest batch whose keys and values fit in `MEMORY`, or in half of what the weights leave of a GPU."""
    config, memory = network.config, MEMORY
    if network.device.type == "cuda":
        memory = (torch.cuda.mem_get_info(network.device)[1] - network.get_memory_footprint()) // 2
    head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    token = 2 * config.num_hidden_layers * config.num_key_value_heads * head * network.dtype.itemsize
    return next((rows for rows in BATCH_SIZES if rows * TOKENS_PER_ROW * token <= memory), 1)


@dataclass(eq=False)
class Stem:
    """The start that some prompts have in common."""

    ids: list[int]
    filled: int = 0
    donor: "Stem | None" = None  # Holds the first `filled` positions, until this stem's first pass copies them.
    new: int = 0
    layers: dict[int, Tensor] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return self.filled

    def pending(self) -> list[int]:
        return self.ids[self.filled :]

    def advance(self) -> None:
        self.filled, self.donor = self.filled + self.new, None

    def extend(self, layer: int, fresh: Tensor) -> Tensor:
        """Keys and values so far, stacked as (2, head, position, dimension)."""
        if layer not in self.layers:
            self.layers[layer] = fresh.new_empty(*fresh.shape[:2], len(self.ids), fresh.shape[3])
            if self.donor and self.filled:
                self.layers[layer][:, :, : self.filled] = self.donor.layers[layer][:, :, : self.filled]
        known = self.layers[layer][:, :, : self.filled + self.new]
        known[:, :, self.filled :] = fresh
        return known


@dataclass(eq=False)
class Lane:
    """A row's own tokens: the rest of its prompt, and its reply."""

    row: Row
    stem: Stem
    index: int = 0
    filled: int = 0
    new: int = 0

    @property
    def position(self) -> int:
        return len(self.stem.ids) + self.filled

    def pending(self) -> list[int]:
        return [] if self.row.done else self.row.prompt.ids[self.position :] or self.row.tokens[-1:]

    def advance(self) -> None:
        self.filled += self.new


class Lanes:
    """All lanes of a layer lie in one tensor, so that one product serves them."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def room(self, layer: int, like: Tensor, width: int, length: int) -> tuple[Tensor, Tensor]:
        """Keys and values as (lane, head, position, dimension), grown where they are too small."""
        heads, size = like.shape[-2:]
        empty = like.new_empty(0, heads, 0, size)
        old = self._layers.get(layer, (empty, empty))
        lanes, _, positions, _ = old[0].shape
        if width <= lanes and length <= positions:
            return old
        width = lanes if width <= lanes else min(2 * width, self._most)
        length = max(positions, length + -length % LANE_GROWTH)
        # Zeros, as a mask does not cancel a NaN. Keys lie transposed, which makes their product three times quicker.
        grown = like.new_zeros(width, heads, size, length).mT, like.new_zeros(width, heads, length, size)
        for part, known in zip(grown, old, strict=True):
            part[:lanes, :, :positions] = known
        self._layers[layer] = grown
        return grown
