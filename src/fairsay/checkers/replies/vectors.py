"""A vector of features as the text of a reply, so that the call cache stores it like any other."""

import base64

import numpy as np
from numpy.typing import ArrayLike, NDArray

_STORED = "<f2"  # Features are normalised, so half precision holds them with less error than a forward pass has.


def encode(vector: ArrayLike) -> str:
    """Write a vector as base64."""
    return base64.b64encode(np.asarray(vector).astype(_STORED).tobytes()).decode()


def decode(reply: str) -> NDArray[np.float64]:
    """Read the vector that `encode` wrote."""
    return np.frombuffer(base64.b64decode(reply), _STORED).astype(np.float64)
