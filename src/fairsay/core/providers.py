"""What differs between providers, as data/providers.toml has it."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from fairsay.data import DATA

Ending = Literal["complete", "length", "filtered", "refused", "broken", "unknown"]
Prefill = Literal["continue", "native", "prefix", "partial", "none"]
Cause = Literal[
    "transient",
    "throttled",
    "unreachable",
    "quota",
    "queue_full",
    "denied",
    "not_found",
    "filtered",
    "too_long",
    "out_of_tokens",
    "rejected",
]


@dataclass(frozen=True)
class Provider:
    """How one provider wants a request. The table explains each field."""

    hosts: list[str]
    owners: list[str]
    ports: list[int]
    prefill: Prefill
    token_caps: list[str]
    seed: str
    sampling: dict[str, float]
    ignores: list[str]
    ignores_model_name: bool
    has_ollama_api: bool
    max_temperature: float
    thinking_on: dict[str, Any]
    thinking_off: dict[str, Any]


_TABLE = tomllib.loads((DATA / "providers.toml").read_text(encoding="utf-8"))
_ENDINGS: dict[str, Ending] = {name: kind for kind, names in _TABLE["finish_reasons"].items() for name in names}

PROVIDERS: dict[str, Provider] = {
    name: Provider(**_TABLE["providers"]["other"] | entry) for name, entry in _TABLE["providers"].items()
}
PREFILLS: dict[str, dict[str, dict[str, Any]]] = _TABLE["prefills"]
USAGE_FIELDS: dict[str, list[str]] = _TABLE["usage"]
MESSAGE_FIELDS: dict[str, list[str]] = _TABLE["message"]


def ending(finish_reason: str | None) -> Ending:
    """Say how a reply ended, whatever the provider calls it. Some servers give no reason for a complete reply."""
    if not finish_reason:
        return "complete"
    # Gemini adds the cause, as in "content_filter: PROHIBITED_CONTENT".
    return _ENDINGS.get(finish_reason.partition(":")[0].strip().lower(), "unknown")


def error_cause(status: int, text: str) -> Cause:
    """Say what an error means, from its HTTP status and its code and message in lower case."""
    for rule in _TABLE["errors"]:
        fits_status = "statuses" not in rule or status in rule["statuses"]
        fits_text = "phrases" not in rule or any(re.search(phrase, text) for phrase in rule["phrases"])
        if fits_status and fits_text:
            cause: Cause = rule["cause"]
            return cause
    return "rejected" if 400 <= status < 500 else "transient"


def refuses(part: str, text: str) -> bool:
    """Say whether an error's text, in lower case, blames this part of the request."""
    return re.search(_TABLE["refusals"][part], text) is not None


def by_host(host: str) -> str | None:
    """Name the provider that has this host, or a domain above it."""
    for name, provider in PROVIDERS.items():
        if any(f".{host}".endswith(f".{known}") for known in provider.hosts):
            return name
    return None


def by_owners(owners: Iterable[str]) -> str | None:
    """Name the server whose list of models has one of these values of `owned_by`."""
    listed = set(owners)
    return next((name for name, provider in PROVIDERS.items() if listed.intersection(provider.owners)), None)


def by_port(port: int | None) -> str | None:
    """Name the server that usually listens on this port."""
    return next((name for name, provider in PROVIDERS.items() if port in provider.ports), None)
