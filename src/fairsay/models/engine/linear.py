"""Quicker linear layers for the CPU: weights laid out once for oneDNN, and one product for layers with one input."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

FUSABLE = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
FLOAT32_OPERATORS = ("_reorder_linear_weight", "_linear_pointwise")  # Private to torch, in `torch.ops.mkldnn`.
USUAL_ROWS = 64  # A hint for the layout. Any number works.

Product = Callable[[Tensor], Tensor]
Kernel = Callable[[str, Sequence[Tensor]], Product]  # Takes a product's name, and the weights that it stacks.


def float32(_name: str, weights: Sequence[Tensor]) -> Product:
    """Prepare a weight for oneDNN once. torch would do so for each product, which costs more than a small product."""
    packed = torch.ops.mkldnn._reorder_linear_weight(torch.cat(list(weights)).float(), USUAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], "")


class FusedLinear(nn.Module):
    """A linear layer whose output is some columns of a product that it may share with others."""

    def __init__(self, product: Product, columns: slice, bias: Tensor | None) -> None:
        super().__init__()
        self.product, self._columns, self.bias = product, columns, bias

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layer."""
        outputs = _cached_product(self.product, inputs)[..., self._columns]
        return outputs if self.bias is None else outputs + self.bias


class FloatEmbedding(nn.Module):
    """Converts each row as it is looked up, so that the table stays in the checkpoint's file."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self._table = table

    def forward(self, ids: Tensor) -> Tensor:
        """Look the tokens up."""
        return self._table[ids].float()


def rebuild(network: Any, kernel: Kernel, fuse: bool) -> Any:
    """Replace the network's linear layers with `kernel`'s products.

    It goes a layer at a time, so that an `int8` model is never whole in float32. `fuse` is for the architectures whose
    code is known: their layers with one input share a product, and their embeddings are not copied.
    """
    for path, parent in [named for named in network.named_modules() if next(named[1].children(), None) is not None]:
        for group in _groups(parent, fuse):
            _replace(path, parent, group, kernel)
    if fuse:
        network.set_input_embeddings(FloatEmbedding(network.get_input_embeddings().weight.detach()))
    return network.float()


def release() -> None:
    """Drop the last product, which holds on to a weight."""
    _cached_product.cache_clear()


def _groups(parent: nn.Module, fuse: bool) -> Iterator[tuple[str, ...]]:
    """Group the names of a module's linear layers, one group for each product."""
    names = {name for name, child in parent.named_children() if type(child) is nn.Linear}
    for fusable in FUSABLE:
        if fuse and names.issuperset(fusable):
            names -= set(fusable)
            yield fusable
    yield from ((name,) for name in sorted(names))


def _replace(path: str, parent: nn.Module, names: tuple[str, ...], kernel: Kernel) -> None:
    layers = [getattr(parent, name) for name in names]
    product = kernel(f"{path}.{'+'.join(names)}".lstrip("."), [layer.weight.detach() for layer in layers])
    start = 0
    for name, layer in zip(names, layers, strict=True):
        setattr(parent, name, FusedLinear(product, slice(start, start + layer.out_features), layer.bias))
        start += layer.out_features


@lru_cache(maxsize=1)
def _cached_product(product: Product, inputs: Tensor) -> Tensor:
    """Compute a product once for all its fused layers, which are called in a row on the same tensor."""
    return product(inputs)
