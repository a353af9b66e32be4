"""The path for any architecture: padded batches through transformers' own `generate`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import torch
from more_itertools import chunked
from transformers import GenerationConfig

from fairsay.models.engine.generation import Generation, sample
from fairsay.models.passes import between_passes

BATCH_SIZE = 64


def generate(network: Any, windows: Iterable[list[Generation]], batch_size: int) -> Iterator[Generation]:
    """Run the generations, and yield them a batch at a time."""
    network.generation_config = GenerationConfig()  # The model's own sampling defaults are not in the key.
    for generations in chunked(chain.from_iterable(windows), batch_size):
        # With one max_tokens a batch, padding cannot push a prompt that fits past the context.
        for max_tokens in {generation.prompt.max_tokens for generation in generations}:
            batch = [generation for generation in generations if generation.prompt.max_tokens == max_tokens]
            _generate_batch(network, batch, max_tokens)
            yield from batch


def _generate_batch(network: Any, batch: list[Generation], max_tokens: int) -> None:
    def force_sampled_token(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        forced = torch.full_like(logits, -torch.inf)
        rows = [row for row, generation in enumerate(batch) if not generation.done]
        tokens = dict(zip(rows, sample([batch[row] for row in rows], logits[rows]), strict=True))
        forced[range(len(batch)), [tokens.get(row, 0) for row in range(len(batch))]] = 0
        return forced

    def done(*_: Any, **__: Any) -> torch.Tensor:
        between_passes()
        return torch.tensor([generation.done for generation in batch], device=network.device)

    for generation in batch:
        generation.start()
    prompts = [generation.prompt.ids for generation in batch]
    width = max(map(len, prompts))
    network.generate(
        input_ids=torch.tensor([[0] * (width - len(ids)) + ids for ids in prompts], device=network.device),
        attention_mask=torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=network.device),
        max_new_tokens=max_tokens,
        do_sample=False,
        pad_token_id=0,
        logits_processor=[force_sampled_token],
        stopping_criteria=[done],
    )
