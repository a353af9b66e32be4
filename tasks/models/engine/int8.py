"""8-bit matrix products, for processors that multiply integers much faster than floats."""

import torch
from torch import Tensor

from fairsay.tasks.models import hardware
from fairsay.tasks.models.engine.linear import USUAL_ROWS, Product
from fairsay.tasks.models.engine.quantize import CHUNK_ROWS, INPUT_MAX, Int8Weight, quantized

SHIFT = 128  # The processor takes unsigned inputs.
SMALL_BATCHES_BEFORE_PACKING = 16
_AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # No scale, and no activation.


def kernel(weight: Int8Weight) -> Product:
    """Return the function that multiplies float inputs by a weight."""
    multiply = integer_product(weight)

    def product(inputs: Tensor) -> Tensor:
        rows, row_scale = quantized(inputs, INPUT_MAX)
        return multiply(rows).mul_(row_scale).view(*inputs.shape[:-1], -1)

    return product


def integer_product(weight: Int8Weight) -> Product:
    """Return the function `rows @ weight.values.T * weight.scale`, for rows in int8."""
    if not hardware.has_int8_operators():
        return _in_floats(weight.values, weight.scale)
    unshift = -SHIFT * weight.sums * weight.scale  # As a zero point, it is slower on AVX2.
    prepare = _as_convolution if hardware.has_only_avx2() else _as_matrix_product
    scale = weight.scale.clone()  # A view would keep the weight's whole file in memory.
    if hardware.has_plain_int8_product():
        multiply: Product = _PackedWhenWorthIt(weight.values, scale, unshift)
    else:
        multiply = prepare(weight.values, scale, unshift)
    return lambda rows: multiply(rows.view(torch.uint8) ^ SHIFT)


class _PackedWhenWorthIt:
    """Multiplies by the weight as it lies in its file, until small batches show that laying it out anew will pay.

    The layout takes as long as a hundred passes, and speeds up only batches of a few rows. One text has none.
    """

    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor) -> None:
        self._weight, self._scale, self._bias = weight, scale, bias
        self._small_batches = 0
        self._packed: Product | None = None

    def __call__(self, rows: Tensor) -> Tensor:
        self._small_batches += 1 < len(rows) <= USUAL_ROWS
        if not self._packed and self._small_batches > SMALL_BATCHES_BEFORE_PACKING:
            self._packed = _as_matrix_product(self._weight, self._scale, self._bias)
            del self._weight
        if self._packed:
            return self._packed(rows)
        return torch._int_mm(rows, self._weight.T).float().mul_(self._scale).add_(self._bias)


def _in_floats(weight: Tensor, scale: Tensor) -> Product:
    """The same product by public operators. It is slow, as the weight stays in 8 bits and is converted each time."""
    chunks = weight.split(CHUNK_ROWS)

    def product(rows: Tensor) -> Tensor:
        inputs = rows.float()
        return torch.cat([inputs @ chunk.float().T for chunk in chunks], dim=1).mul_(scale)

    return product


def _as_matrix_product(weight: Tensor, scale: Tensor, bias: Tensor) -> Product:
    zeros = torch.zeros(len(scale), dtype=torch.long)
    packed = torch.ops.onednn.qlinear_prepack(weight, [USUAL_ROWS, weight.shape[1]])
    return lambda rows: torch.ops.onednn.qlinear_pointwise(rows, 1.0, 0, packed, scale, zeros, bias, *_AS_FLOATS)


def _as_convolution(weight: Tensor, scale: Tensor, bias: Tensor) -> Product:
    """The rows as a line of pixels. With only AVX2, oneDNN keeps a weight's layout for this and not for a product.

    On newer processors it is the other way round.
    """
    width, zeros = weight.shape[1], torch.zeros(len(scale), dtype=torch.long)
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
