"""8-bit matrix products, for processors that multiply integers much faster than floats.

A few huge activations would leave the rest no precision. So inputs and weights are both turned by a Hadamard matrix,
which spreads those outliers and leaves the product as it was.
"""

import math
from functools import cache

import torch
from torch import Tensor

from fairsay.tasks.generate.backends.hf.linear import USUAL_ROWS, Product

BLOCK = 128
INPUT_STEPS = 127
WEIGHT_STEPS = 63  # Without VNNI, pairs of products are summed in 16 bits, which larger weights would overflow.
SHIFT = 128  # The processor takes unsigned inputs.


def kernel(weight: Tensor) -> Product:
    steps, scale = _quantized(weight, WEIGHT_STEPS)
    multiply = integer_product(steps, scale.flatten())

    def product(inputs: Tensor) -> Tensor:
        rows, row_scale = _quantized(inputs, INPUT_STEPS)
        return multiply(rows).mul_(row_scale).view(*inputs.shape[:-1], -1)

    return product


def integer_product(weight: Tensor, scale: Tensor) -> Product:
    """`rows @ weight.T * scale`, for rows and a weight in int8."""
    packed = torch.ops.onednn.qlinear_prepack(weight, [USUAL_ROWS, weight.shape[1]])
    zeros = torch.zeros(len(scale), dtype=torch.long)
    unshift = -SHIFT * weight.sum(1, dtype=torch.int32) * scale  # As a zero point, it is slower on AVX2.
    return lambda rows: torch.ops.onednn.qlinear_pointwise(
        rows.view(torch.uint8) ^ SHIFT, 1.0, 0, packed, scale, zeros, unshift, 1.0, 0, torch.float32, "none", [], ""
    )


def _quantized(rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Each row, turned and scaled to fill the steps, and its scale."""
    block = math.gcd(rows.shape[-1], BLOCK)
    turned = (rows.reshape(-1, block) @ _hadamard(block)).view(-1, rows.shape[-1])
    scale = turned.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(steps)
    return turned.div_(scale).round_().to(torch.int8), scale


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2)) / math.sqrt(2)
