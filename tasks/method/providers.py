"""The providers' spellings, from data/providers.toml."""

import tomllib
from pathlib import Path
from typing import Literal

from fairsay import data

Ending = Literal["complete", "length", "filtered", "refused", "broken", "unknown"]

_TABLE = tomllib.loads((Path(data.__file__).parent / "providers.toml").read_text(encoding="utf-8"))
_ENDINGS: dict[str, Ending] = {name: kind for kind, names in _TABLE["finish_reasons"].items() for name in names}


def ending(finish_reason: str | None) -> Ending:
    """Say how a reply ended, whatever the provider calls it. Some servers give no reason for a complete reply."""
    return _ENDINGS.get(finish_reason.lower(), "unknown") if finish_reason else "complete"
