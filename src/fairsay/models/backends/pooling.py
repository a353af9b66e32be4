"""How an encoder's states, one for each token, become one vector for the text."""

from collections.abc import Callable

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fairsay.core.errors import UsageError
from fairsay.core.hashing import file_sha256
from fairsay.core.model import Model
from fairsay.models.hub import model_file


def _mean(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights).sum(1) / weights.sum(1)


def _positions(mask: Tensor) -> Tensor:
    """Number the tokens from 1, and give 0 to those that are masked."""
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)[:, None]


def _at(states: Tensor, places: Tensor) -> Tensor:
    return states[torch.arange(len(states)), places[:, 0]]


# Each takes states of the shape (texts, tokens, width), and a mask of the shape (texts, tokens, 1).
_POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: _at(states, mask.argmax(1)),
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(1),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda states, mask: (states * mask).sum(1) / mask.sum(1).sqrt(),
    "weightedmean": lambda states, mask: _mean(states, _positions(mask)),
    "lasttoken": lambda states, mask: _at(states, _positions(mask).argmax(1)),
}


class Pooling:
    """The poolings and the dense layers that a model's facts name."""

    def __init__(self, model: Model) -> None:
        try:
            self._poolings = [_POOLINGS[name] for name in model.facts["pooling"].split("+")]
        except KeyError as error:
            raise UsageError(f"The pooling {error} of {model.name} is unknown. Upgrade fairsay.") from None
        self._layers = [_dense(model, **layer) for layer in model.facts.get("dense", [])]

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        """Return a vector on the CPU for each text, from the tokens that the mask keeps."""
        vectors = torch.cat([pool(states, mask[..., None]) for pool in self._poolings], dim=1).cpu()
        for layer in self._layers:
            vectors = layer(vectors)
        return vectors


def _dense(model: Model, file: str, sha256: str, activation: str) -> Callable[[Tensor], Tensor]:
    path = model_file(model.spec, file)
    if path is None or file_sha256(path) != sha256:
        raise UsageError(f"{file} of {model.name} has changed since this checker was fitted. Run `fairsay train`.")
    saved = load_file(path) if file.endswith(".safetensors") else torch.load(path, "cpu", weights_only=True)
    weights = {name.removeprefix("linear."): tensor.float() for name, tensor in saved.items()}
    activate = getattr(nn, activation)()
    return lambda vectors: activate(nn.functional.linear(vectors, weights["weight"], weights.get("bias")))
