"""Attention over a packed pass. A row reads its stem, which others share, and its lane, and weighs the two results."""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from fairsay.tasks.models.engine.cache import Lane, Lanes, Stem


class Group:
    """Lanes that one product serves, each padded to the most new tokens among them."""

    def __init__(self, lanes: list[Lane], device: torch.device) -> None:
        self.tokens = sum(lane.new for lane in lanes)
        self.length = max(lane.filled + lane.new for lane in lanes)
        self.stems = [(stem, sum(lane.new for lane in own)) for stem, own in groupby(lanes, lambda lane: lane.stem)]
        depth, rows = max(lane.new for lane in lanes), [lane.index for lane in lanes]
        # For one token a lane, to read the idle lanes too is cheaper than to copy the others out.
        self.selection = slice(max(rows) + 1) if depth == 1 else torch.tensor(rows, device=device)
        rows = rows if depth == 1 else list(range(len(lanes)))
        self.width = max(rows) + 1
        places = [
            (lane.index, lane.filled + offset, row * depth + offset)
            for lane, row in zip(lanes, rows, strict=True)
            for offset in range(lane.new)
        ]
        self.indices, self.positions, self.cells = torch.tensor(places, device=device).T.contiguous()
        last = self.positions.new_zeros(self.width * depth).index_copy_(0, self.cells, self.positions)
        self.mask = torch.where(torch.arange(self.length, device=device) > last.view(-1, 1, 1, 1), -torch.inf, 0)


class Pass:
    """New tokens lie in this order: the stems', those of lanes that read a prompt, and those of lanes that reply."""

    def __init__(self, active: list[Stem | Lane], lanes: Lanes, device: torch.device) -> None:
        own = [slot for slot in active if isinstance(slot, Lane)]
        reading, replying = [lane for lane in own if lane.new > 1], [lane for lane in own if lane.new == 1]
        self.lanes = lanes
        self.stems = [slot for slot in active if isinstance(slot, Stem)]
        self.groups = [Group(members, device) for members in (reading, replying) if members]
        self.slots: list[Stem | Lane] = [*self.stems, *reading, *replying]
        self.width = max((lane.index + 1 for lane in own), default=0)


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, step: Pass, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    sizes = [*(stem.new for stem in step.stems), *(group.tokens for group in step.groups)]
    parts = zip(*(own[0].transpose(0, 1).split(sizes) for own in (query * scaling, key, value)), strict=True)
    outputs = [_within_stem(stem, module.layer_idx, *next(parts)) for stem in step.stems]
    outputs += [_within_lanes(step, group, module.layer_idx, *next(parts)) for group in step.groups]
    return torch.cat(outputs)[None], None


def _within_stem(stem: Stem, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    keys, values = stem.extend(layer, torch.stack((keys, values)).transpose(1, 2)).split(1)
    mask = torch.ones(stem.new, keys.shape[2], dtype=torch.bool, device=keys.device).tril(stem.position)
    outputs = scaled_dot_product_attention(queries.transpose(0, 1)[None], keys, values, mask, scale=1, enable_gqa=True)
    return outputs[0].transpose(0, 1)


def _within_lanes(step: Pass, group: Group, layer: int, queries: Tensor, *fresh: Tensor) -> Tensor:
    stored = step.lanes.room(layer, fresh[0], step.width, group.length)
    for part, new in zip(stored, fresh, strict=True):
        part[group.indices, :, group.positions] = new
    keys, values = (part[group.selection, :, : group.length] for part in stored)

    queries = queries.unflatten(1, (keys.shape[1], -1))
    sharing = queries.shape[2]
    padded = queries.new_zeros(len(group.mask), *queries.shape[1:]).index_copy_(0, group.cells, queries)
    mask = _fold(group.mask.expand(-1, -1, sharing, -1), group.width)
    own = _partial(_fold(padded, group.width), keys, values, mask)
    outputs, weights = (_unfold(part, sharing).index_select(0, group.cells) for part in own)

    sizes = [size for _, size in group.stems]
    for (stem, _), asking, output, weight in zip(
        group.stems, queries.split(sizes), outputs.split(sizes), weights.split(sizes), strict=True
    ):
        if stem.ids:
            parts = _partial_of_stem(_fold(asking, 1), *stem.layers[layer].split(1))
            shared, shared_weight = (_unfold(part, sharing) for part in parts)
            output.lerp_(shared, (shared_weight - weight).sigmoid_().to(output.dtype))
    return outputs.flatten(1, 2)


def _fold(tokens: Tensor, rows: int) -> Tensor:
    """Query heads that share keys go in as further positions, so that the keys are read once."""
    return torch.unflatten(tokens, 0, (rows, -1)).transpose(1, 2).flatten(2, 3)


def _unfold(folded: Tensor, sharing: int) -> Tensor:
    return torch.unflatten(folded, 2, (-1, sharing)).transpose(1, 2).flatten(0, 1)


def _partial(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Attention over some of the positions, and the log of their total weight, by which parts combine."""
    scores = (queries @ keys.mT).float()
    if mask is not None:
        scores += mask
    shares = scores.softmax(-1)
    return shares.to(values.dtype) @ values, scores.amax(-1, keepdim=True) - shares.amax(-1, keepdim=True).log_()


def _partial_of_stem(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    if not queries.is_cpu:
        return _partial(queries, keys, values)
    # Three times quicker on a stem, and slower on lanes. The public function does not give the weight.
    outputs, weights = torch._scaled_dot_product_flash_attention_for_cpu(queries, keys, values, scale=1)
    return outputs, weights[..., None]
