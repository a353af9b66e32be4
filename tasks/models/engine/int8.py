"""8-bit matrix products, for processors that multiply integers much faster than floats.

A few huge activations would leave the rest no precision. So inputs and weights are both rotated by a Hadamard matrix,
which spreads those outliers and leaves the product as it was.
"""

import math
from functools import cache

import torch
from torch import Tensor

from fairsay.tasks.models import hardware
from fairsay.tasks.models.engine.linear import USUAL_ROWS, Product

BLOCK = 128
INPUT_MAX = 127
WEIGHT_MAX = 63  # Without VNNI, pairs of products are summed in 16 bits, which larger weights would overflow.
CHUNK_ROWS = 128  # A weight is converted in chunks that stay in the cache, to load a model sooner.
SHIFT = 128  # The processor takes unsigned inputs.
_AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # No scale, and no activation.


def kernel(weight: Tensor) -> Product:
    """Quantize a weight, and return the function that multiplies float inputs by it."""
    chunks = (_quantized(chunk.float(), WEIGHT_MAX) for chunk in weight.split(CHUNK_ROWS))
    quantized, scale = (torch.cat(parts) for parts in zip(*chunks, strict=True))
    multiply = integer_product(quantized, scale.flatten())

    def product(inputs: Tensor) -> Tensor:
        rows, row_scale = _quantized(inputs, INPUT_MAX)
        return multiply(rows).mul_(row_scale).view(*inputs.shape[:-1], -1)

    return product


def integer_product(weight: Tensor, scale: Tensor) -> Product:
    """Return the function `rows @ weight.T * scale`, for rows and a weight in int8."""
    if not hardware.has_int8_operators():
        return _in_floats(weight, scale)
    sums = torch.cat([chunk.sum(1, dtype=torch.int32) for chunk in weight.split(CHUNK_ROWS)])
    unshift = -SHIFT * sums * scale  # As a zero point, it is slower on AVX2.
    prepare = _as_convolution if hardware.has_only_avx2() else _as_matrix_product
    multiply = prepare(weight, scale, torch.zeros(len(scale), dtype=torch.long), unshift)
    return lambda rows: multiply(rows.view(torch.uint8) ^ SHIFT)


def _in_floats(weight: Tensor, scale: Tensor) -> Product:
    """The same product by public operators. It is slow, as the weight stays in 8 bits and is converted each time."""
    chunks = weight.split(CHUNK_ROWS)

    def product(rows: Tensor) -> Tensor:
        inputs = rows.float()
        return torch.cat([inputs @ chunk.float().T for chunk in chunks], dim=1).mul_(scale)

    return product


def _as_matrix_product(weight: Tensor, scale: Tensor, zeros: Tensor, bias: Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, [USUAL_ROWS, weight.shape[1]])
    return lambda rows: torch.ops.onednn.qlinear_pointwise(rows, 1.0, 0, packed, scale, zeros, bias, *_AS_FLOATS)


def _as_convolution(weight: Tensor, scale: Tensor, zeros: Tensor, bias: Tensor) -> Product:
    """The rows as a line of pixels. With only AVX2, oneDNN keeps a weight's layout for this and not for a product.

    On newer processors it is the other way round.
    """
    width = weight.shape[1]
    geometry = [1, 1], [0, 0], [1, 1], 1  # Stride, padding, dilation and groups.
    packed = torch.ops.onednn.qconv_prepack(
        weight[..., None, None], scale, 1.0, 0, *geometry, [1, width, 1, USUAL_ROWS]
    )

    def product(rows: Tensor) -> Tensor:
        line = rows.view(1, 1, -1, width).movedim(3, 1)
        outputs: Tensor = torch.ops.onednn.qconv_pointwise(
            line, 1.0, 0, packed, scale, zeros, bias, *geometry, *_AS_FLOATS
        )
        return outputs.movedim(1, 3).view(len(rows), -1)

    return product


def _quantized(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Rotate each row and round it to integers of at most `largest`. Return them with each row's scale."""
    block = math.gcd(rows.shape[-1], BLOCK)
    rotated = (rows.reshape(-1, block) @ _hadamard(block)).view(-1, rows.shape[-1])
    scale = rotated.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(largest)
    return rotated.div_(scale).round_().to(torch.int8), scale


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2)) / math.sqrt(2)
