"""The workspace's record of one batch. It is written before the batch is sent, so a restart never pays twice."""

import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairsay.core.atomic import atomically, write_json

BYTES_PER_TOKEN = 4  # Of a whole line of JSON, so this errs on the high side.


class Submission:
    """One batch's folder: its input, its output once fetched, and its state.

    The state's `open` maps the key of each call not yet collected to that call's departures.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.input = folder / "input.jsonl"
        self.output = folder / "output.jsonl"
        self.state: dict[str, Any] = json.loads((folder / "state.json").read_bytes())
        self.tokens = self.input.stat().st_size // BYTES_PER_TOKEN

    @classmethod
    def create(
        cls, parent: Path, lines: list[bytes], departures: dict[str, list[str]], extra_tokens: int
    ) -> "Submission":
        """Write a new batch's input and state."""
        folder = parent / uuid.uuid4().hex
        with atomically(folder / "input.jsonl") as draft:
            draft.write_bytes(b"".join(lines))
        write_json(folder / "state.json", {"open": departures, "extra_tokens": extra_tokens})
        return cls(folder)

    def update(self, **facts: Any) -> None:
        """Save new facts in the state. The folder is deleted once no call is open."""
        self.state |= facts
        write_json(self.folder / "state.json", self.state)
        if not self.state["open"]:
            shutil.rmtree(self.folder)

    def discard(self) -> None:
        """Forget the batch, so that its calls can be submitted again."""
        self.update(open={})


def read_entries(path: Path) -> Iterator[dict[str, Any]]:
    """Read a batch's input or output, one call a line."""
    return (json.loads(line) for line in path.read_bytes().split(b"\n") if line.strip())
