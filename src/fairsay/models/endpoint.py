"""Where an `openai:` model is, and the one key that may go there."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fairsay.core.errors import UsageError
from fairsay.core.model import ModelSpec

OPENAI = "https://api.openai.com/v1"


def base_url(spec: ModelSpec) -> str:
    """Return the model's address: from its settings, else from the environment, else OpenAI's."""
    url = (spec.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    # The address is stored and shown, so it may hold no secret, and one that might is not repeated here.
    if not valid:
        raise UsageError(f"The address of {spec.model} is not a URL like http://127.0.0.1:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise UsageError(f"The address of {spec.model} holds a login or a query. Use `api_key_env` and `query`.")
    return url


@dataclass(frozen=True)
class Endpoint:
    """An address, with its key and the environment variable that held the key."""

    url: str
    key_variable: str | None
    key: str = field(repr=False)

    @classmethod
    def of(cls, spec: ModelSpec) -> "Endpoint":
        """Find a model's address and key, or raise a UsageError that says what is missing."""
        url = base_url(spec)
        # OPENAI_API_KEY belongs to the environment's endpoint. Any other gets only a key named for it.
        variable = spec.api_key_env
        if variable is None and url == base_url(spec.model_copy(update={"base_url": None})):
            variable = "OPENAI_API_KEY"
        key = os.environ.get(variable or "", "").strip()
        if not key and (spec.api_key_env or url == OPENAI):
            raise UsageError(f"{spec.model} needs a key: set {variable or '`api_key_env` in models.toml'}.")
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds a character that cannot be part of a key. Set it again.")
        return cls(url, variable, key)

    def redact(self, text: str) -> str:
        """Replace the key wherever a text repeats it."""
        # Local servers take stand-ins such as "x" or "EMPTY", which are no secret and occur in ordinary text.
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text
