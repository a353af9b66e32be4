"""A model's settings, as `models.toml` holds them, and its identity."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from fairsay.core.hashing import digest
from fairsay.core.providers import PROVIDERS, Prefill

SAVED_PREFIX = "prefix.npz"  # Among a local model's notes.
ASKING_AGAIN = ("repeat", "fresh")  # Facts that give one model a further identity, so that no stored call answers.


def without_asking_again(facts: dict[str, Any]) -> dict[str, Any]:
    """Return the facts about the model itself."""
    return {name: fact for name, fact in facts.items() if name not in ASKING_AGAIN}


def without_address(facts: dict[str, Any]) -> dict[str, Any]:
    """Return the facts with a hash in place of an endpoint's address, as a checker's file has them."""
    return facts | {"endpoint": digest(facts["endpoint"])} if "://" in str(facts.get("endpoint")) else facts


class Prices(BaseModel):
    """Money per million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class ModelSpec(BaseModel):
    """One model's table in `models.toml`. docs/models.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = Field(pattern=r"^(hf|vllm|openai|onnx|bm25|predictions|baseline):.+")
    identity: str | None = None
    prices: Prices | None = None
    thinking: bool | None = None
    thinking_tokens: NonNegativeInt = 0
    context_tokens: PositiveInt | None = None

    # hf: and vllm:
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    device: str | None = None
    chat_template: str | None = None
    trust_remote_code: bool = False
    batch_size: PositiveInt | None = None
    engine: dict[str, Any] = {}

    # Classifiers. `labels` and `multi_label` come from the model's config unless they are stated.
    single_string: bool = False
    labels: list[str] = []
    multi_label: bool = False
    tokenizer: str | None = None

    # openai:
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    api_key_header: str | None = None
    query: dict[str, str] = {}
    provider: str | None = None
    prefill: Prefill | None = None
    finish_reasons: dict[str, Literal["stop", "length", "content_filter", "refusal", "error"]] = {}
    extra_body: dict[str, Any] = {}
    concurrency: PositiveInt = 32
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout_seconds: PositiveFloat = 300
    retries: NonNegativeInt = 5
    backoff_seconds: NonNegativeFloat = 0.25
    outage_seconds: NonNegativeFloat = 20
    batch: bool = False
    batch_tokens: PositiveInt | None = None
    poll_seconds: PositiveFloat = 30

    @field_validator("provider")
    @classmethod
    def _check_provider(cls, name: str | None) -> str | None:
        if name is not None and name not in PROVIDERS:
            raise ValueError(f"choose from {', '.join(PROVIDERS)}")
        return name

    @property
    def backend(self) -> str:
        """The name's prefix, such as `hf`."""
        return self.model.partition(":")[0]

    @property
    def target(self) -> str:
        """The name without its prefix: a hub name, a folder, or the name at an endpoint."""
        return self.model.partition(":")[2]

    def spacing(self, tokens: float) -> float:
        """Return how many seconds the stated rate limits leave between a call of this many tokens and the next."""
        return max(
            60 / self.requests_per_minute if self.requests_per_minute else 0,
            60 * tokens / self.tokens_per_minute if self.tokens_per_minute else 0,
        )

    def cost(self, prompt: float, completion: float, cached: float = 0, batched: bool = False) -> float | None:
        """Price these token counts. None where no price is stated: unknown is not free."""
        if self.prices is None:
            return None
        cached_price = self.prices.input if self.prices.cached_input is None else self.prices.cached_input
        total = (prompt - cached) * self.prices.input + cached * cached_price + completion * self.prices.output
        return total / 1e6 * (0.5 if batched else 1)


@dataclass(frozen=True)
class Model:
    """A model's settings, with the facts that identify it in the call cache."""

    name: str  # As the user gave it.
    spec: ModelSpec
    facts: dict[str, Any]  # All about the model that can change a reply.
    notes: Path  # Where a backend keeps what must outlive the process.
    passages: Sequence[tuple[str, str]] = field(default=(), repr=False, compare=False)  # Of a collection not stored.

    @cached_property
    def identity(self) -> str:
        """A hash of the facts, which is part of each call's key."""
        return digest(self.facts)
