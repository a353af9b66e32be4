"""The fast path: continuous batching with no padding, in which a shared prefix is computed and stored once.

Each forward pass packs the new tokens of all sequences into one, so the matrix products see one large batch.
`attention` keeps the sequences apart.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, TypeVar, cast

import torch
from transformers import AttentionInterface

from fairsay.tasks.models.engine.attention import PackedBatch, attend
from fairsay.tasks.models.engine.cache import (
    PREFIX_TOKENS_PER_SEQUENCE,
    ActiveSequence,
    Segment,
    SequenceCache,
    SharedPrefix,
)
from fairsay.tasks.models.engine.generation import Generation, sample

G = TypeVar("G", bound=Generation)
OnLogits = Callable[[list[Any], torch.Tensor], object]  # Takes the generations of a pass, and a row of logits for each.

# Tested to equal `generate`. They mix tokens nowhere but in plain causal attention.
ARCHITECTURES = ("granite", "llama", "mistral", "qwen2", "qwen3", "smollm3")
# Enough to use the processor well, and few enough for Ctrl-C to be felt. A larger batch gets more.
TOKENS_PER_PASS, PASS_TOKENS_PER_SEQUENCE = 256, 4
# Every slot of the cache is as long as the longest, so a prompt that differs by more gets a separate prefix.
LONGEST_SUFFIX = 192
_NAME = "fairsay_packed"
AttentionInterface.register(_NAME, attend)


def supports(network: Any) -> bool:
    """Tell whether the fast path can run this network."""
    config = network.config
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        config.model_type in ARCHITECTURES
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")  # These depend on the longest sequence of a batch.
    )


def generate(network: Any, windows: Iterable[list[G]], batch_size: int, on_logits: OnLogits = sample) -> Iterator[G]:
    """Run the generations, and yield each when it is done. Prefixes are looked for among neighbours in a window."""
    network.set_attn_implementation(_NAME)
    waiting = _segments(cast(Iterable[list[Generation]], windows))
    cache = SequenceCache(batch_size)
    active: list[Segment] = []
    tokens_per_pass = max(TOKENS_PER_PASS, PASS_TOKENS_PER_SEQUENCE * batch_size)
    while True:
        budget = tokens_per_pass
        for segment in active:
            segment.scheduled = min(len(segment.pending()), budget)
            budget -= segment.scheduled
        # With budget left, every earlier prefix is complete after this pass, so what comes next can read it.
        while budget > 0 and _has_room(active, batch_size):
            admitted = next(waiting, None)
            if admitted is None:
                break
            if isinstance(admitted, ActiveSequence):
                taken = {sequence.slot for sequence in _sequences(active)}
                admitted.slot = next(slot for slot in count() if slot not in taken)
            admitted.scheduled = min(len(admitted.pending()), budget)
            budget -= admitted.scheduled
            active.append(admitted)
        if not active:
            return
        cache.close_gaps(_sequences(active))
        _forward(network, PackedBatch(active, cache, network.device), on_logits)
        for sequence in _sequences(active):
            if sequence.generation.done:
                yield cast(G, sequence.generation)
        active = [segment for segment in active if segment.pending()]


def _sequences(segments: list[Segment]) -> list[ActiveSequence]:
    return [segment for segment in segments if isinstance(segment, ActiveSequence)]


def _has_room(active: list[Segment], batch_size: int) -> bool:
    """Tell whether another sequence fits. To bound memory, long prompts that share little get a smaller batch."""
    prefixes = [sequence.prefix for sequence in _sequences(active)]
    prefix_tokens = sum(len(prefix.ids) for prefix in set(prefixes))
    return len(prefixes) < batch_size and prefix_tokens < batch_size * PREFIX_TOKENS_PER_SEQUENCE


def _segments(windows: Iterable[list[Generation]]) -> Iterator[Segment]:
    """Yield each prefix, and then the sequences that continue it."""
    prefix = SharedPrefix([])
    for window in windows:
        for ids, generations in _group_by_prefix(window):
            for generation in generations:
                generation.start()  # First, so that its latency includes the wait for its prefix.
                if ids != prefix.ids:
                    reusable = max(0, min(shared_length(ids, prefix.ids), len(ids) - 1))
                    prefix = SharedPrefix(ids, cached=reusable, copy_from=prefix)
                    if ids:
                        yield prefix
                yield ActiveSequence(generation, prefix)


def _group_by_prefix(window: list[Generation]) -> Iterator[tuple[list[int], list[Generation]]]:
    """Group neighbours that have a common prefix. One joins a group unless that would save fewer tokens in all."""
    prefix: list[int] = []
    group: list[Generation] = []
    longest = 0
    for generation in window:
        ids = generation.prompt.ids[:-1]  # The last token is never shared: its logits start the reply.
        shared, longest = shared_length(prefix, ids), max(longest, len(ids))
        saves_tokens = shared * len(group) >= len(prefix) * (len(group) - 1)
        if group and saves_tokens and longest - shared <= LONGEST_SUFFIX:
            prefix = prefix[:shared]
        else:
            if group:
                yield prefix, group
            prefix, group, longest = ids, [], len(ids)
        group.append(generation)
    if group:
        yield prefix, group


def shared_length(one: list[int], other: list[int]) -> int:
    """Count the tokens that two prompts start with in common."""
    limit = min(len(one), len(other))
    return next((index for index in range(limit) if one[index] != other[index]), limit)


def _forward(network: Any, batch: PackedBatch, on_logits: OnLogits) -> None:
    """Run one forward pass, and sample a token for each sequence that has none pending after it."""
    tokens: list[int] = []
    positions: list[int] = []
    sampling: dict[int, Generation] = {}  # By the index of its last token in the batch.
    for segment in batch.segments:
        pending = segment.pending()
        tokens += pending[: segment.scheduled]
        positions += range(segment.position, segment.position + segment.scheduled)
        if isinstance(segment, ActiveSequence) and segment.scheduled == len(pending):
            sampling[len(tokens) - 1] = segment.generation
    logits = network(
        input_ids=torch.tensor([tokens], device=network.device),
        position_ids=torch.tensor([positions], device=network.device),
        logits_to_keep=torch.tensor(list(sampling) or [0], device=network.device),
        use_cache=False,
        batch=batch,
    ).logits[0]
    for segment in batch.segments:
        segment.advance()
    if sampling:
        on_logits(list(sampling.values()), logits)
