"""What a provider's error means for the run."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from fairsay.core.errors import split_quotation
from fairsay.core.providers import Cause, error_cause
from fairsay.core.usage import Usage
from fairsay.core.vocabulary import Reply


class Failure(Exception):  # noqa: N818  Most are tried again, and never become an error.
    """One try of a call that gave no reply. The endpoint's own words come after the first colon of its message."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(" ".join(message.split())[:300].rstrip("."))
        self.cause = cause
        self.summary, self.excerpt = split_quotation(self)  # Only the summary may be recorded.
        self.status: int | None = None
        self.detail = ""  # The error's code and message, in lower case.
        self.retry_after: float | None = None
        self.usage = Usage()  # A reply that broke off is billed all the same.

    @property
    def is_fatal(self) -> bool:
        """Whether every other call would fail too."""
        return self.cause in ("quota", "denied", "not_found")

    @property
    def is_final(self) -> bool:
        """Whether the same request would fail again."""
        return self.cause in ("filtered", "too_long", "out_of_tokens", "rejected")

    def as_reply(self, sent: dict[str, Any]) -> Reply:
        """Build the reply of a call that ends with this failure."""
        reply = Reply(self.cause if self.cause in ("filtered", "too_long") else "error", sent=sent, error=str(self))
        self.usage.add_to(reply)
        return reply

    @classmethod
    def from_response(cls, status: int, text: str, headers: Mapping[str, str] | None = None) -> "Failure":
        """Classify an HTTP error by its status and body."""
        message, detail = _read_error(text)
        failure = cls(error_cause(status, detail.lower()), f"HTTP {status}: {message}")
        failure.status, failure.detail, failure.retry_after = status, detail.lower(), _retry_after(headers or {})
        return failure


def _read_error(text: str) -> tuple[str, str]:
    """Return an error's message, and that with its codes. An echo of the request is left out of both."""
    try:
        body: Any = json.loads(text)
    except ValueError:
        return text, text
    if isinstance(body, list) and body:  # Gemini wraps its error in an array.
        body = body[0]
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error), str(error)
    message = error.get("message") or error.get("detail") or ""
    findings = message.get("detail") if isinstance(message, dict) else message
    if isinstance(findings, list):  # A validation report, as Mistral and other FastAPI servers give it.
        message = "; ".join(f"{f.get('loc')}: {f.get('msg')}" for f in findings if isinstance(f, dict))
    metadata = error.get("metadata")
    upstream = metadata.get("raw", "") if isinstance(metadata, dict) else ""  # OpenRouter passes its provider's on.
    message = f"{message} {upstream}".strip() or text
    return message, " ".join([*(str(error.get(name) or "") for name in ("code", "type", "param")), message])


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
