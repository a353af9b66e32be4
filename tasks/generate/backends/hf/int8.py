"""8-bit weights, for processors that multiply integers much faster than floats."""

from typing import Any

import torch
from torch import nn


class Int8Linear(nn.Module):
    """Weights get 8 bits and a scale per output. Activations get two 8-bit terms, as their outliers ruin one."""

    weight_int8: torch.Tensor
    scale: torch.Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().float()
        scale = _scale(weight)
        self.register_buffer("weight_int8", (weight / scale).round_().to(torch.int8))
        self.register_buffer("scale", scale.T)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        scale = _scale(rows)
        scaled = rows / scale
        coarse = scaled.round()
        fine = scaled.sub_(coarse).mul_(254).round_()
        products = torch._int_mm(torch.cat((coarse, fine)).to(torch.int8), self.weight_int8.T)
        outputs = products[: len(rows)].float().add_(products[len(rows) :], alpha=1 / 254).mul_(scale).mul_(self.scale)
        if self.bias is not None:
            outputs += self.bias
        return outputs.reshape(*inputs.shape[:-1], -1)


def quantize(network: Any) -> Any:
    """A layer at a time, so that the whole model never stands in float32."""
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Linear(child))
    return network.float()


def _scale(rows: torch.Tensor) -> torch.Tensor:
    return rows.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12) / 127
