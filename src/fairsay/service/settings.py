"""A server's options, apart from those that choose its checker."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fairsay.core.errors import UsageError, describe
from fairsay.core.vocabulary import Explain

HOST, PORT, MAX_QUEUE = "127.0.0.1", 4300, 128


class Settings(BaseModel):
    """Where a server listens, whom it serves, and what it explains."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = HOST
    port: int = Field(default=PORT, ge=0, le=65535)
    api_key_env: str | None = None
    max_queue: int = Field(default=MAX_QUEUE, ge=1)
    explain: Explain = "none"
    explainer: str | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Build the settings, or say which of them is wrong."""
        try:
            return cls(**given)
        except ValidationError as error:
            raise UsageError(f"{describe(error)}.") from None
