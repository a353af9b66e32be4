"""What a provider's error means for the run. Providers agree on little but the wording."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from fairsay.tasks.method.vocabulary import Reply

Kind = Literal[
    "transient", "throttled", "unreachable", "quota", "denied", "not_found", "filtered", "too_long", "rejected"
]

_QUOTA = re.compile(r"insufficient[_ ](?:quota|credits|balance)|billing_hard_limit|credit balance is too low")
_FILTERED = re.compile(r"content_filter|content_policy|content management policy|invalid_prompt|flagged|exists risk")
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window)|maximum (?:context|model length)|string_above_max_length|"
    r"(?:prompt|input) is too long|reduce the length"
)
_NOT_FOUND = re.compile(
    r"model_not_found|invalid[_ ]model|not a valid model|model not exist|model.{0,80}not (?:exist|found)"
)


class Failure(Exception):  # noqa: N818  Most are tried again, and never become an error.
    def __init__(self, kind: Kind, message: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(" ".join(message.split())[:300].rstrip("."))
        self.kind = kind
        self.detail = detail
        self.retry_after = retry_after

    @property
    def is_fatal(self) -> bool:
        return self.kind in ("quota", "denied", "not_found")

    def as_reply(self, sent: dict[str, Any]) -> Reply:
        return Reply(self.kind if self.kind in ("filtered", "too_long") else "error", sent=sent, error=str(self))

    @classmethod
    def from_response(cls, status: int, text: str, headers: Mapping[str, str] | None = None) -> "Failure":
        message, detail = _message(text)
        return cls(_kind(status, detail.lower()), f"HTTP {status}: {message}", detail.lower(), _wait(headers or {}))


def _kind(status: int, text: str) -> Kind:
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status == 429:
        return "throttled"
    if status in (400, 403, 422) and _FILTERED.search(text):
        return "filtered"
    if status == 413 or (status != 401 and _TOO_LONG.search(text)):
        return "too_long"
    if status in (401, 403):
        return "denied"
    if 300 <= status < 400 or status in (404, 405) or (status == 400 and _NOT_FOUND.search(text)):
        return "not_found"
    return "rejected" if 400 <= status < 500 and status not in (408, 409) else "transient"


def _message(text: str) -> tuple[str, str]:
    """The error's sentence, and all of it that may name a cause or a parameter. An echo of the request is neither."""
    try:
        body: Any = json.loads(text)
    except ValueError:
        return text, text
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


def _wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
