"""8-bit matrix products, for processors that multiply integers much faster than floats.

A few huge activations would leave the rest no precision. So inputs and weights are both turned by a Hadamard matrix,
which spreads those outliers and leaves the product as it was.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import torch
from torch import nn

from fairsay.tasks.models.hardware import integer_kernel

BLOCK = 128
INPUT_STEPS = 127
WEIGHT_STEPS = 63  # Without VNNI, pairs of products are summed in 16 bits, which larger weights would overflow.
SAME_INPUT = ("q_proj", "k_proj", "v_proj", "gate_proj", "up_proj")  # Called in a row on one tensor, left unchanged.

Product = Callable[[torch.Tensor], torch.Tensor]


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, name: str = "") -> None:
        super().__init__()
        weight, scale = _turned(linear.weight.detach().float(), WEIGHT_STEPS)
        self._product = kernel(weight.round_().to(torch.int8), scale.flatten())
        self._turn = _turned_once if name in SAME_INPUT else _turned
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, scale = self._turn(inputs, INPUT_STEPS)
        outputs = self._product(rows).mul_(scale)
        if self.bias is not None:
            outputs += self.bias
        return outputs.reshape(*inputs.shape[:-1], -1)


def quantize(network: Any) -> Any:
    """A layer at a time, so that the whole model never stands in float32."""
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Linear(child, name))
    return network.float()


def kernel(weight: torch.Tensor, scale: torch.Tensor) -> Product:
    return (_fbgemm if integer_kernel() == "fbgemm" else _int_mm)(weight, scale)


def _turned(rows: torch.Tensor, steps: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row, turned and scaled to fill the steps, and its scale."""
    block = math.gcd(rows.shape[-1], BLOCK)
    turned = (rows.reshape(-1, block) @ _hadamard(block)).view(-1, rows.shape[-1])
    scale = turned.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(steps)
    return turned.div_(scale), scale


_turned_once = lru_cache(maxsize=1)(_turned)


@cache
def _hadamard(size: int) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2)) / math.sqrt(2)


def _int_mm(weight: torch.Tensor, scale: torch.Tensor) -> Product:
    return lambda rows: torch._int_mm(rows.round_().to(torch.int8), weight.T).float().mul_(scale)


def _fbgemm(weight: torch.Tensor, scale: torch.Tensor) -> Product:
    with warnings.catch_warnings(action="ignore"):  # Deprecated, but without VNNI `_int_mm` is sixty times slower.
        quantized = torch._make_per_channel_quantized_tensor(
            weight, scale, torch.zeros(len(scale), dtype=torch.long), 0
        )
        packed = torch.ops.quantized.linear_prepack(quantized, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    return lambda rows: multiply(rows, 1.0, INPUT_STEPS + 1, packed)
