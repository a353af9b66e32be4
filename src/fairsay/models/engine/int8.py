"""8-bit matrix products, for processors that multiply integers much faster than floats."""

import torch
from torch import Tensor, nn

from fairsay.models import hardware
from fairsay.models.engine.linear import USUAL_ROWS, FusedLinear, Product
from fairsay.models.engine.quantize import CHUNK_ROWS, INPUT_MAX, Int8Weight, quantized

SHIFT = 128  # The processor takes unsigned inputs.
_AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # No scale, and no activation.


class Int8Product:
    """Multiplies float inputs by an 8-bit weight."""

    def __init__(self, weight: Int8Weight) -> None:
        self._weight: Int8Weight | None = weight
        if hardware.has_int8_operators() and hardware.has_plain_int8_product():
            self.of_integers = _as_stored(weight)  # `rows @ weight.values.T * weight.scale`, for rows in int8.
        else:
            self.pack()

    def __call__(self, inputs: Tensor) -> Tensor:
        """Quantize the inputs, and multiply."""
        rows, row_scale = quantized(inputs, INPUT_MAX)
        return self.of_integers(rows).mul_(row_scale).view(*inputs.shape[:-1], -1)

    def pack(self) -> None:
        """Lay the weight out for oneDNN. That speeds up batches, and takes as long as a hundred passes of one row."""
        if self._weight:
            self.of_integers, self._weight = _packed(self._weight), None


def pack(network: nn.Module) -> None:
    """Pack each of the network's 8-bit weights, if it has any."""
    for module in network.modules():
        if isinstance(module, FusedLinear) and isinstance(module.product, Int8Product):
            module.product.pack()


def _as_stored(weight: Int8Weight) -> Product:
    """Multiply by the weight as it lies in its file."""
    unshift = _unshift(weight)
    return lambda rows: torch._int_mm(_shifted(rows), weight.values.T).float().mul_(weight.scale).add_(unshift)


def _packed(weight: Int8Weight) -> Product:
    if not hardware.has_int8_operators():
        return _in_floats(weight.values, weight.scale)
    prepare = _as_convolution if hardware.has_only_avx2() else _as_matrix_product
    scale = weight.scale.clone()  # A view would keep the weight's whole file in memory.
    multiply = prepare(weight.values, scale, _unshift(weight))
    return lambda rows: multiply(_shifted(rows))


def _shifted(rows: Tensor) -> Tensor:
    return rows.view(torch.uint8) ^ SHIFT


def _unshift(weight: Int8Weight) -> Tensor:
    """The bias that undoes the inputs' shift. As a zero point, it is slower on AVX2."""
    return -SHIFT * weight.sums * weight.scale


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
