"""Vectors of features as the text of a reply, so that the call cache stores them like any other."""

import base64

import numpy as np
from numpy.typing import ArrayLike, NDArray

_STORED = "<f2"  # Features are normalised, so half precision holds them with less error than a forward pass has.


def encode(*vectors: ArrayLike) -> str:
    """Write vectors as base64, with a space between them."""
    return " ".join(base64.b64encode(np.asarray(vector).astype(_STORED).tobytes()).decode() for vector in vectors)


def decode(reply: str, place: int = 0) -> NDArray[np.float64]:
    """Read one of the vectors that `encode` wrote. One that is not there is empty."""
    written = "".join(reply.split(" ")[place : place + 1])
    return np.frombuffer(base64.b64decode(written), _STORED).astype(np.float64)
