"""Attention over a packed batch.

A sequence attends to its shared prefix and to its later tokens separately. The two results are then merged by their
log-sum-exp, which gives exactly the attention over both.
"""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from fairsay.models.engine.cache import ActiveSequence, Segment, SequenceCache, SharedPrefix


class SequenceGroup:
    """Sequences that one matrix product serves. Their queries lie in a grid: a row each, padded to the longest."""

    def __init__(self, sequences: list[ActiveSequence], device: torch.device) -> None:
        self.copying = [sequence for sequence in sequences if sequence.copy_from]
        self.token_count = sum(sequence.scheduled for sequence in sequences)
        self.length = max(sequence.cached + sequence.scheduled for sequence in sequences)
        self.prefixes = [
            (prefix, sum(sequence.scheduled for sequence in sharing))
            for prefix, sharing in groupby(sequences, lambda sequence: sequence.prefix)
        ]
        slots = [sequence.slot for sequence in sequences]
        columns = max(sequence.scheduled for sequence in sequences)
        self.selection: slice | Tensor
        if columns == 1:  # To read the idle slots too is then cheaper than to copy the others out.
            rows, self.selection = slots, slice(max(slots) + 1)
        else:
            rows, self.selection = list(range(len(slots))), torch.tensor(slots, device=device)
        self.row_count = max(rows) + 1
        self.cell_count = self.row_count * columns
        # Each new token's slot and position in the cache, and its cell in the grid.
        places = [
            (sequence.slot, sequence.cached + offset, row * columns + offset)
            for sequence, row in zip(sequences, rows, strict=True)
            for offset in range(sequence.scheduled)
        ]
        self.slots, self.positions, self.cells = torch.tensor(places, device=device).T.contiguous()
        self._masks: dict[int, Tensor] = {}

    def causal_mask(self, heads_per_key: int) -> Tensor:
        """Return the mask for the folded queries. The first layer builds it, and the others reuse it."""
        if heads_per_key not in self._masks:
            last_visible = self.positions.new_zeros(self.cell_count).index_copy_(0, self.cells, self.positions)
            is_later = torch.arange(self.length, device=last_visible.device) > last_visible.view(-1, 1, 1, 1)
            mask = torch.where(is_later, -torch.inf, 0).expand(-1, -1, heads_per_key, -1)
            self._masks[heads_per_key] = _fold(mask, self.row_count)
        return self._masks[heads_per_key]


class PackedBatch:
    """The tokens of one forward pass, in order: the prefixes', then the prefilling sequences', then the decoding."""

    def __init__(self, active: list[Segment], cache: SequenceCache, device: torch.device) -> None:
        sequences = [segment for segment in active if isinstance(segment, ActiveSequence)]
        prefilling = [sequence for sequence in sequences if sequence.scheduled > 1]
        decoding = [sequence for sequence in sequences if sequence.scheduled == 1]
        self.cache = cache
        self.prefixes = [segment for segment in active if isinstance(segment, SharedPrefix)]
        self.groups = [SequenceGroup(members, device) for members in (prefilling, decoding) if members]
        self.segments: list[Segment] = [*self.prefixes, *prefilling, *decoding]
        self.slot_count = max((sequence.slot + 1 for sequence in sequences), default=0)


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, batch: PackedBatch, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Compute one layer's attention. transformers calls this, through its `AttentionInterface`."""
    sizes = [prefix.scheduled for prefix in batch.prefixes] + [group.token_count for group in batch.groups]
    queries, keys, values = (tensor[0].transpose(0, 1).split(sizes) for tensor in (query * scaling, key, value))
    parts = zip(queries, keys, values, strict=True)
    outputs = [_attend_from_prefix(prefix, module.layer_idx, *next(parts)) for prefix in batch.prefixes]
    outputs += [_attend_from_sequences(batch, group, module.layer_idx, *next(parts)) for group in batch.groups]
    return torch.cat(outputs)[None], None


def _attend_from_prefix(prefix: SharedPrefix, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    keys, values = prefix.extend(layer, torch.stack((keys, values)).transpose(1, 2)).split(1)
    mask = torch.ones(prefix.scheduled, keys.shape[2], dtype=torch.bool, device=keys.device).tril(prefix.position)
    outputs = scaled_dot_product_attention(queries.transpose(0, 1)[None], keys, values, mask, scale=1, enable_gqa=True)
    return outputs[0].transpose(0, 1)


def _attend_from_sequences(
    batch: PackedBatch, group: SequenceGroup, layer: int, queries: Tensor, new_keys: Tensor, new_values: Tensor
) -> Tensor:
    keys, values = batch.cache.reserve(layer, new_keys, batch.slot_count, group.length)
    for sequence in group.copying:
        keys[sequence.slot, :, : sequence.cached], values[sequence.slot, :, : sequence.cached] = sequence.copied(layer)
    keys[group.slots, :, group.positions] = new_keys
    values[group.slots, :, group.positions] = new_values
    keys, values = keys[group.selection, :, : group.length], values[group.selection, :, : group.length]

    # First over each sequence's tokens after its prefix.
    queries = queries.unflatten(1, (keys.shape[1], -1))
    heads_per_key = queries.shape[2]
    grid = queries.new_zeros(group.cell_count, *queries.shape[1:]).index_copy_(0, group.cells, queries)
    folded = _partial_attention(_fold(grid, group.row_count), keys, values, group.causal_mask(heads_per_key))
    outputs, log_sums = (_unfold(part, heads_per_key).index_select(0, group.cells) for part in folded)

    # Then over each prefix, for all of its sequences at once.
    sizes = [size for _, size in group.prefixes]
    for (prefix, _), query, output, log_sum in zip(
        group.prefixes, queries.split(sizes), outputs.split(sizes), log_sums.split(sizes), strict=True
    ):
        if prefix.ids:
            folded = _prefix_attention(_fold(query, 1), *prefix.layers[layer].split(1))
            prefix_output, prefix_log_sum = (_unfold(part, heads_per_key) for part in folded)
            output.lerp_(prefix_output, (prefix_log_sum - log_sum).sigmoid_().to(output.dtype))
    return outputs.flatten(1, 2)


def _fold(tokens: Tensor, rows: int) -> Tensor:
    """Lay query heads that share a key head out as further positions, so that the keys are read once."""
    return torch.unflatten(tokens, 0, (rows, -1)).transpose(1, 2).flatten(2, 3)


def _unfold(folded: Tensor, heads_per_key: int) -> Tensor:
    return torch.unflatten(folded, 2, (-1, heads_per_key)).transpose(1, 2).flatten(0, 1)


def _partial_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Attend to some of the positions. Also return the scores' log-sum-exp, by which such parts are merged."""
    scores = (queries @ keys.mT).float()
    if mask is not None:
        scores += mask
    weights = scores.softmax(-1)
    return weights.to(values.dtype) @ values, scores.amax(-1, keepdim=True) - weights.amax(-1, keepdim=True).log_()


def _prefix_attention(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Compute `_partial_attention` with the CPU's flash attention, where torch has it.

    That is three times quicker on a prefix, and slower on sequences. The public function gives no log-sum-exp.
    """
    flash_attention = getattr(torch, "_scaled_dot_product_flash_attention_for_cpu", None)
    if flash_attention is None or not queries.is_cpu:
        return _partial_attention(queries, keys, values)
    outputs, log_sums = flash_attention(queries, keys, values, scale=1)
    return outputs, log_sums[..., None]
