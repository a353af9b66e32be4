"""The fast path: continuous batching with no padding, in which a shared prefix is computed once.

Each forward pass packs the new tokens of all rows into one sequence. The matrix products then see one
large batch, and attention, which transformers lets us replace, keeps the rows apart.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from fairsay.tasks.generate.backends.hf.row import Row

# Tested to equal `generate`. They mix tokens nowhere but in plain causal attention.
ARCHITECTURES = ("granite", "llama", "mistral", "qwen2", "qwen3", "smollm3")
TOKENS_PER_PASS = 256  # Enough to use the processor well, and few enough for Ctrl-C to be felt.
CACHED_TOKENS_PER_ROW = 1024  # Bounds memory: long prompts get a smaller batch.
_NAME = "fairsay_packed"


def supports(network: Any) -> bool:
    config = network.config
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        config.model_type in ARCHITECTURES
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")  # These depend on the longest sequence of a batch.
    )


@dataclass(eq=False)
class _Slot:
    row: Row
    cache: torch.Tensor  # layer, key or value, 1, head, position, dimension
    filled: int = 0
    new: int = 0
    donor: "_Slot | None" = None  # Holds the first `filled` positions, until this slot's first pass copies them.

    def pending(self) -> list[int]:
        prompt = self.row.prompt.ids
        return prompt[self.filled :] if self.filled < len(prompt) else self.row.tokens[-1:]


def generate(network: Any, rows: Iterable[Row], batch_size: int) -> Iterator[Row]:
    network.set_attn_implementation(_NAME)
    waiting = iter(rows)
    active: list[_Slot] = []
    last: _Slot | None = None
    while True:
        budget = TOKENS_PER_PASS
        for slot in active:
            slot.new = min(len(slot.pending()), max(budget, 1))
            budget -= slot.new
        # With budget left, every earlier prompt is complete after this pass, so it can serve as a donor.
        while budget > 0 and _has_room(active, batch_size) and (row := next(waiting, None)):
            last = _admit(network, row, last)
            last.new = min(len(last.pending()), budget)
            budget -= last.new
            active.append(last)
        if not active:
            return
        _forward(network, active)
        yield from (slot.row for slot in active if slot.row.done)
        active = [slot for slot in active if not slot.row.done]


def _has_room(active: list[_Slot], batch_size: int) -> bool:
    cached = sum(slot.cache.shape[-2] for slot in active)
    return len(active) < batch_size and cached < batch_size * CACHED_TOKENS_PER_ROW


def _admit(network: Any, row: Row, donor: _Slot | None) -> _Slot:
    config, ids = network.config, row.prompt.ids
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    shape = (config.num_hidden_layers, 2, 1, config.num_key_value_heads, len(ids) + row.prompt.max_tokens, width)
    theirs = donor.row.prompt.ids if donor else []
    limit = min(len(ids) - 1, len(theirs))  # The last token is always computed: its logits start the reply.
    shared = next((index for index in range(limit) if ids[index] != theirs[index]), limit)
    return _Slot(row, torch.empty(shape, dtype=network.dtype, device=network.device), shared, donor=donor)


def _forward(network: Any, active: list[_Slot]) -> None:
    tokens: list[int] = []
    positions: list[int] = []
    ends: dict[int, Row] = {}
    for slot in active:
        tokens += slot.pending()[: slot.new]
        positions += range(slot.filled, slot.filled + slot.new)
        if slot.filled + slot.new >= len(slot.row.prompt.ids):
            ends[len(tokens) - 1] = slot.row
    logits = network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([positions], device=network.device),
        logits_to_keep=torch.tensor(list(ends) or [0], device=network.device),
        use_cache=False,
        slots=active,
    ).logits[0]
    for slot in active:
        slot.filled, slot.donor = slot.filled + slot.new, None
    for row, own in zip(ends.values(), logits.cpu(), strict=False):
        row.choose(own)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    slots: list[_Slot],
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    sizes = [slot.new for slot in slots]
    outputs = []
    for slot, queries, fresh in zip(
        slots, query.split(sizes, 2), torch.stack((key, value)).split(sizes, 3), strict=True
    ):
        cache = slot.cache[module.layer_idx].narrow(3, 0, slot.filled + slot.new)
        if slot.donor:
            cache.narrow(3, 0, slot.filled).copy_(slot.donor.cache[module.layer_idx].narrow(3, 0, slot.filled))
        cache.narrow(3, slot.filled, slot.new).copy_(fresh)
        keys, values = cache.unbind()
        if slot.new == 1:
            # Heads that share keys go in as positions, so that the keys are read once.
            grouped = queries.reshape(1, keys.shape[1], -1, keys.shape[3])
            outputs.append(scaled_dot_product_attention(grouped, keys, values, scale=scaling).reshape(queries.shape))
        else:
            mask = torch.ones(slot.new, keys.shape[2], dtype=torch.bool, device=keys.device).tril(slot.filled)
            outputs.append(scaled_dot_product_attention(queries, keys, values, mask, scale=scaling, enable_gqa=True))
    return torch.cat(outputs, 2).transpose(1, 2), None


AttentionInterface.register(_NAME, _attend)
