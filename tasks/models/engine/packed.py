"""The fast path: continuous batching with no padding, in which a shared prefix is computed and stored once.

Each forward pass packs the new tokens of all rows into one sequence, so the matrix products see one large batch.
`attention` keeps the rows apart.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, TypeVar, cast

import torch
from transformers import AttentionInterface

from fairsay.tasks.models.engine.attention import Pass, attend
from fairsay.tasks.models.engine.cache import Lane, Lanes, Stem
from fairsay.tasks.models.engine.row import Row

R = TypeVar("R", bound=Row)

# Tested to equal `generate`. They mix tokens nowhere but in plain causal attention.
ARCHITECTURES = ("granite", "llama", "mistral", "qwen2", "qwen3", "smollm3")
# Enough to use the processor well, and few enough for Ctrl-C to be felt. A larger batch gets more.
TOKENS_PER_PASS, PASS_TOKENS_PER_ROW = 256, 4
STEM_TOKENS_PER_ROW = 384  # Bounds memory: long prompts that share little get a smaller batch.
LONGEST_BRANCH = 192  # Every lane is as long as the longest, so a prompt that differs by more gets a stem of its own.
_NAME = "fairsay_packed"
AttentionInterface.register(_NAME, attend)


def supports(network: Any) -> bool:
    config = network.config
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        config.model_type in ARCHITECTURES
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")  # These depend on the longest sequence of a batch.
    )


def generate(network: Any, windows: Iterable[list[R]], batch_size: int) -> Iterator[R]:
    network.set_attn_implementation(_NAME)
    waiting = _arrivals(cast(Iterable[list[Row]], windows))
    lanes = Lanes(batch_size)
    active: list[Stem | Lane] = []
    while True:
        budget = max(TOKENS_PER_PASS, PASS_TOKENS_PER_ROW * batch_size)
        for slot in active:
            slot.new = min(len(slot.pending()), budget)
            budget -= slot.new
        # With budget left, every earlier stem is complete after this pass, so what comes next can read it.
        while budget > 0 and _has_room(active, batch_size) and (arrival := next(waiting, None)):
            if isinstance(arrival, Lane):
                taken = {slot.index for slot in active if isinstance(slot, Lane)}
                arrival.index = next(index for index in count() if index not in taken)
            arrival.new = min(len(arrival.pending()), budget)
            budget -= arrival.new
            active.append(arrival)
        if not active:
            return
        _forward(network, Pass(active, lanes, network.device))
        yield from (cast(R, slot.row) for slot in active if isinstance(slot, Lane) and slot.row.done)
        active = [slot for slot in active if slot.pending()]


def _has_room(active: list[Stem | Lane], batch_size: int) -> bool:
    stems = [slot.stem for slot in active if isinstance(slot, Lane)]
    return len(stems) < batch_size and sum(len(stem.ids) for stem in set(stems)) < batch_size * STEM_TOKENS_PER_ROW


def _arrivals(windows: Iterable[list[Row]]) -> Iterator[Stem | Lane]:
    """Each stem, and then the rows that branch from it."""
    stem = Stem([])
    for window in windows:
        for ids, rows in _families(window):
            for row in rows:
                row.start()  # First, so that a row that waits for its stem is timed with it.
                if ids != stem.ids:
                    stem = Stem(ids, filled=max(0, min(shared_length(ids, stem.ids), len(ids) - 1)), donor=stem)
                    if ids:
                        yield stem
                yield Lane(row, stem)


def _families(window: list[Row]) -> Iterator[tuple[list[int], list[Row]]]:
    """Runs of rows with a common start. A row joins unless that would share fewer tokens in all."""
    stem: list[int] = []
    rows: list[Row] = []
    longest = 0
    for row in window:
        ids = row.prompt.ids[:-1]  # The last token is always a row's own: its logits start the reply.
        shared, longest = shared_length(stem, ids), max(longest, len(ids))
        if rows and shared * len(rows) >= len(stem) * (len(rows) - 1) and longest - shared <= LONGEST_BRANCH:
            stem = stem[:shared]
        else:
            if rows:
                yield stem, rows
            stem, rows, longest = ids, [], len(ids)
        rows.append(row)
    if rows:
        yield stem, rows


def shared_length(one: list[int], other: list[int]) -> int:
    limit = min(len(one), len(other))
    return next((index for index in range(limit) if one[index] != other[index]), limit)


def _forward(network: Any, step: Pass) -> None:
    tokens: list[int] = []
    positions: list[int] = []
    ends: dict[int, Row] = {}
    for slot in step.slots:
        pending = slot.pending()
        tokens += pending[: slot.new]
        positions += range(slot.position, slot.position + slot.new)
        if isinstance(slot, Lane) and slot.new == len(pending):
            ends[len(tokens) - 1] = slot.row
    logits = network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([positions], device=network.device),
        logits_to_keep=torch.tensor(list(ends) or [0], device=network.device),
        use_cache=False,
        step=step,
    ).logits[0]
    for slot in step.slots:
        slot.advance()
    for row, own in zip(ends.values(), logits.cpu(), strict=False):
        row.choose(own)
