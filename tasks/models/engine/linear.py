"""Quicker linear layers for the CPU: weights laid out once for oneDNN, and one product for layers with one input."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
USUAL_ROWS = 64  # A hint for the layout. Any number works.

Product = Callable[[Tensor], Tensor]
Kernel = Callable[[Tensor], Product]


def float32(weight: Tensor) -> Product:
    """torch would lay the weight out anew for each product, which costs more than a small product does."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.float(), USUAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], "")


class Columns(nn.Module):
    """A linear layer, as its share of a product."""

    def __init__(self, product: Product, columns: slice, bias: Tensor | None) -> None:
        super().__init__()
        self._product, self._columns, self.bias = product, columns, bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = _once(self._product, inputs)[..., self._columns]
        return outputs if self.bias is None else outputs + self.bias


def rebuild(network: Any, kernel: Kernel, join_siblings: bool) -> Any:
    """A layer at a time, so that an `int8` model never stands whole in float32."""
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for group in _groups(parent, join_siblings):
            _replace(parent, group, kernel)
    return network.float()


def release() -> None:
    _once.cache_clear()


def _groups(parent: nn.Module, join_siblings: bool) -> Iterator[tuple[str, ...]]:
    """The names of its linear layers, one group for each product."""
    names = {name for name, child in parent.named_children() if type(child) is nn.Linear}
    for siblings in SIBLINGS:
        if join_siblings and names.issuperset(siblings):
            names -= set(siblings)
            yield siblings
    yield from ((name,) for name in sorted(names))


def _replace(parent: nn.Module, names: tuple[str, ...], kernel: Kernel) -> None:
    layers = [getattr(parent, name) for name in names]
    product, start = kernel(torch.cat([layer.weight.detach() for layer in layers])), 0
    for name, layer in zip(names, layers, strict=True):
        setattr(parent, name, Columns(product, slice(start, start + layer.out_features), layer.bias))
        start += layer.out_features


@lru_cache(maxsize=1)
def _once(product: Product, inputs: Tensor) -> Tensor:
    """Siblings are called in a row on the same tensor."""
    return product(inputs)
