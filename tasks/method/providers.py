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
    if not finish_reason:
        return "complete"
    # Gemini adds the cause, as in "content_filter: PROHIBITED_CONTENT".
    return _ENDINGS.get(finish_reason.partition(":")[0].strip().lower(), "unknown")
