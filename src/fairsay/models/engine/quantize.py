"""Floats as 8-bit integers.

A few huge activations would leave the rest no precision. So inputs and weights are both rotated by a Hadamard matrix,
which spreads those outliers and leaves their product as it was.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

BLOCK, INNER_BLOCK = 128, 32
INPUT_MAX = 127
WEIGHT_MAX = 63  # Without VNNI, pairs of products are summed in 16 bits, which larger weights would overflow.
CHUNK_ROWS = 128  # A weight is converted in chunks that stay in the cache, to load a model sooner.


class Int8Weight(NamedTuple):
    """A rotated weight, with the scale and the sum of each row of its integers."""

    values: Tensor
    scale: Tensor
    sums: Tensor

    @classmethod
    def of(cls, weights: Sequence[Tensor]) -> "Int8Weight":
        """Quantize some weights as one, each under the last."""
        chunks = [quantized(chunk.float(), WEIGHT_MAX) for weight in weights for chunk in weight.split(CHUNK_ROWS)]
        values, scales = zip(*chunks, strict=True)
        sums = [chunk.sum(1, dtype=torch.int32) for chunk in values]
        return cls(torch.cat(values), torch.cat(scales).flatten(), torch.cat(sums))


def quantized(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Rotate each row and round it to integers of at most `largest`. Return them with each row's scale."""
    rotated = _rotated(rows)
    scale = rotated.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(largest)
    return rotated.div_(scale).round_().to(torch.int8), scale


def _rotated(rows: Tensor) -> Tensor:
    """Multiply each block by its Hadamard matrix, as the two smaller ones whose Kronecker product it is: less work."""
    width = rows.shape[-1]
    inner = math.gcd(width, INNER_BLOCK)
    outer = math.gcd(width, BLOCK) // inner
    return (_hadamard(outer) @ (rows.reshape(-1, outer, inner) @ _hadamard(inner))).view(-1, width)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2)) / math.sqrt(2)
