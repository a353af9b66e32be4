"""The path for any architecture: padded batches through transformers' own `generate`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import torch
from more_itertools import chunked
from transformers import GenerationConfig

from fairsay.tasks.models.engine.row import Row

BATCH_SIZE = 64


def generate(network: Any, windows: Iterable[list[Row]], batch_size: int) -> Iterator[Row]:
    network.generation_config = GenerationConfig()  # The model's own sampling defaults are not in the key.
    for rows in chunked(chain.from_iterable(windows), batch_size):
        # With one cap a batch, padding cannot push a row that fits past the context.
        for cap in {row.prompt.max_tokens for row in rows}:
            batch = [row for row in rows if row.prompt.max_tokens == cap]
            _fill(network, batch, cap)
            yield from batch


def _fill(network: Any, batch: list[Row], cap: int) -> None:
    def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        forced = torch.full_like(logits, -torch.inf)
        for index, row in enumerate(batch):
            forced[index, 0 if row.done else row.choose(logits[index])] = 0
        return forced

    def done(*_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([row.done for row in batch], device=network.device)

    for row in batch:
        row.start()
    prompts = [row.prompt.ids for row in batch]
    width = max(map(len, prompts))
    network.generate(
        input_ids=torch.tensor([[0] * (width - len(ids)) + ids for ids in prompts], device=network.device),
        attention_mask=torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=network.device),
        max_new_tokens=cap,
        do_sample=False,
        pad_token_id=0,
        logits_processor=[choose],
        stopping_criteria=[done],
    )
