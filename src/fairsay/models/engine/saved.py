"""The start of one prompt, with its keys and values, in a file. The next command's prompt mostly starts the same way.

It ends in the text of an item, so it lies with that model's calls and is erased with them.
"""

from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch

from fairsay.core.atomic import atomically
from fairsay.models.engine.cache import SharedPrefix
from fairsay.models.engine.prefixes import shared_length
from fairsay.models.engine.recent import FinishedSequence

FEWEST_TOKENS, MOST_TOKENS = 256, 512


class SavedPrefix:
    """One file, which only saves time: a damaged one is passed over, and one that cannot be written is left out."""

    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        self._path, self._dtype = path, dtype
        self._ids: list[int] = []

    def read(self) -> list[FinishedSequence]:
        """Return the saved prefix, if there is one that passes its zip's checksums."""
        with suppress(Exception), ZipFile(self._path) as archive:  # Each kind of damage has an error of its own.
            ids, stored = (np.load(BytesIO(archive.read(f"{name}.npy"))) for name in ("ids", "states"))
            self._ids, states = ids.tolist(), torch.from_numpy(stored).to(self._dtype)
            return [FinishedSequence(self._ids, SharedPrefix([]), dict(enumerate(states)))]
        return []

    def update(self, sequences: Iterable[FinishedSequence]) -> None:
        """Save the last of the sequences with a long prefix, unless the saved one would have served any of them."""
        if not self._path.parent.is_dir():  # A Ray worker has no workspace, and nothing would erase the file there.
            return
        long = [sequence for sequence in sequences if len(sequence.prefix.ids) >= FEWEST_TOKENS]
        if not long or any(shared_length(sequence.ids, self._ids) >= FEWEST_TOKENS for sequence in long):
            return
        prefix = long[-1].prefix
        self._ids = prefix.ids[:MOST_TOKENS]
        states = torch.stack([layer[:, :, :MOST_TOKENS] for layer in prefix.layers.values()])
        with suppress(OSError), atomically(self._path) as draft, draft.open("wb") as file:
            np.savez(file, ids=self._ids, states=states.float().numpy())
