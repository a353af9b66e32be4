"""Attention over a packed pass. A row reads the keys and values of its stem, which others share, and of its lane.

Keys and values are stacked, as (2, head, position, dimension).
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from fairsay.tasks.generate.backends.hf.row import Row

LANE_GROWTH = 32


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

    def __init__(self) -> None:
        self._layers: dict[int, Tensor] = {}

    def room(self, layer: int, like: Tensor, lanes: int, length: int) -> Tensor:
        """(2, lane, head, position, dimension), grown where it is too small."""
        old = self._layers.get(layer, like[:, None, :, :0])
        if old.shape[1] < lanes or old.shape[3] < length:
            lanes = max(old.shape[1], lanes + -lanes % 8)
            length = max(old.shape[3], length + -length % LANE_GROWTH)
            # Zeros, as a mask does not cancel a NaN.
            self._layers[layer] = like.new_zeros(2, lanes, like.shape[1], length, like.shape[3])
            self._layers[layer][:, : old.shape[1], :, : old.shape[3]] = old
        return self._layers.get(layer, old)


class Pass:
    """Slots with a run of new tokens come first, one by one. Lanes with one new token follow, together."""

    def __init__(self, active: list[Stem | Lane], lanes: Lanes) -> None:
        own = [slot for slot in active if isinstance(slot, Lane)]
        self.lanes = lanes
        self.runs = [slot for slot in active if isinstance(slot, Stem) or slot.new > 1]
        self.singles = [lane for lane in own if lane.new == 1]
        self.slots = [*self.runs, *self.singles]
        self.width = max((lane.index + 1 for lane in own), default=0)
        self.length = max((lane.filled + lane.new for lane in own), default=0)
        self.stems = [(stem, len(list(lanes))) for stem, lanes in groupby(lane.stem for lane in self.singles)]

    @cached_property
    def places(self) -> Tensor:
        """The lane and position of each single."""
        return torch.tensor([[lane.index, lane.filled] for lane in self.singles]).T

    @cached_property
    def mask(self) -> Tensor:
        last = torch.zeros(self.width, dtype=torch.long).index_copy_(0, *self.places)
        return torch.where(torch.arange(self.length) > last[:, None, None, None], -torch.inf, 0)


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, step: Pass, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    layer, fresh = module.layer_idx, torch.cat((key, value))
    lanes = step.lanes.room(layer, fresh, step.width, step.length)
    sizes = [*(slot.new for slot in step.runs), len(step.singles)]
    queries, freshes = (query[0] * scaling).split(sizes, 1), fresh.split(sizes, 2)
    outputs = [_run(slot, layer, lanes, *new) for slot, *new in zip(step.runs, queries, freshes, strict=False)]
    if step.singles:
        outputs.append(_singles(step, layer, lanes, queries[-1], freshes[-1]))
    return torch.cat(outputs)[None], None


def _run(slot: Stem | Lane, layer: int, lanes: Tensor, queries: Tensor, fresh: Tensor) -> Tensor:
    if isinstance(slot, Stem):
        known = slot.extend(layer, fresh)
    else:
        known = lanes[:, slot.index, :, : slot.filled + slot.new]
        known[:, :, slot.filled :] = fresh
        known = torch.cat((slot.stem.layers[layer], known), 2) if slot.stem.ids else known
    mask = torch.ones(slot.new, known.shape[2], dtype=torch.bool, device=known.device).tril(slot.position)
    keys, values = known.split(1)
    return scaled_dot_product_attention(queries[None], keys, values, mask, scale=1, enable_gqa=True)[0].transpose(0, 1)


def _singles(step: Pass, layer: int, lanes: Tensor, queries: Tensor, fresh: Tensor) -> Tensor:
    indices, positions = step.places.to(lanes.device)
    lanes[:, indices, :, positions] = fresh.permute(2, 0, 1, 3)
    # Heads that share keys go in as positions, so that the keys are read once.
    heads, width = fresh.shape[1], fresh.shape[3]
    grouped = queries.transpose(0, 1).reshape(len(indices), heads, -1, width)
    by_lane = grouped.new_zeros(step.width, *grouped.shape[1:]).index_copy_(0, indices, grouped)
    own = _partial(by_lane, lanes[:, : step.width, :, : step.length], step.mask.to(lanes.device))
    outputs, weights = (part[indices] for part in own)

    sizes = [size for _, size in step.stems]
    for (stem, size), asking, output, weight in zip(
        step.stems, grouped.split(sizes), outputs.split(sizes), weights.split(sizes), strict=True
    ):
        if stem.ids:
            parts = _partial(asking.transpose(0, 1).reshape(1, heads, -1, width), stem.layers[layer][:, None])
            shared, shared_weight = (part[0].unflatten(1, (size, -1)).transpose(0, 1) for part in parts)
            output.lerp_(shared, (shared_weight - weight).sigmoid_().to(output.dtype))
    return outputs.flatten(1, 2)


def _partial(queries: Tensor, known: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Attention over some of the positions, and the log of their total weight, by which parts combine."""
    keys, values = known
    if queries.is_cpu:  # Three times quicker on a stem. The public function does not give the weight.
        outputs, weights = torch._scaled_dot_product_flash_attention_for_cpu(
            queries, keys, values, attn_mask=mask, scale=1
        )
        return outputs, weights[..., None]
    return _partial_on_any_device(queries, keys, values, mask)


def _partial_on_any_device(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    scores = (queries @ keys.mT).float()
    if mask is not None:
        scores += mask
    shares = scores.softmax(-1)
    return shares.to(values.dtype) @ values, scores.amax(-1, keepdim=True) - shares.amax(-1, keepdim=True).log_()
