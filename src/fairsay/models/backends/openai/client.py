"""One endpoint's client. No text leaves here with the key in it."""

import json
import os
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2
import openai

from fairsay.core import providers
from fairsay.core.errors import FairsayError, StoppedError, UsageError, first_line
from fairsay.core.model import Model
from fairsay.models.backends.openai.failures import Failure
from fairsay.models.endpoint import Endpoint

CONNECT_SECONDS = 5

_certificates = cache(httpx2.create_ssl_context)  # Reading them takes several times as long as the rest of a call.


class Client:
    """Sends requests to one endpoint with its key, and turns what goes wrong into a Failure."""

    def __init__(self, model: Model, endpoint: Endpoint) -> None:
        self.model = model
        self.endpoint = endpoint
        spec = model.spec
        headers: dict[str, Any] = {}
        if endpoint.key_variable != "OPENAI_API_KEY":
            # The client adds these from the environment, where they are meant for another endpoint.
            custom = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], openai.omit)
        if endpoint.key and spec.api_key_header:
            headers[spec.api_key_header] = endpoint.key
        bearer = endpoint.key if endpoint.key and not spec.api_key_header else "none"
        self.api = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=bearer,
            admin_api_key="",
            default_headers=headers | {"Authorization": f"Bearer {bearer}"},
            default_query=spec.query,
            max_retries=0,
            timeout=openai.Timeout(spec.timeout_seconds, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(follow_redirects=False, verify=_certificates()),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.api.close()

    async def complete(self, body: dict[str, Any]) -> Any:
        """Ask for a chat completion and return the decoded body of a 200. Anything else raises a Failure."""
        try:
            raw = await self.api.post("/chat/completions", cast_to=bytes, body=body)
        except openai.APIError as error:
            raise self.failure(error) from None
        text = self.endpoint.redact(raw.decode(errors="replace"))
        try:
            return json.loads(text)
        except ValueError:
            raise Failure("transient", f"HTTP 200, but not JSON: {text[:80]!r}") from None

    def failure(self, error: openai.APIError) -> Failure:
        """Classify an error of the OpenAI library."""
        if isinstance(error, openai.APIStatusError):
            text = self.endpoint.redact(error.response.text)
            return Failure.from_response(error.status_code, text, error.response.headers)
        cause = error.__cause__ or error
        message = self.endpoint.redact(f"{type(cause).__name__}: {first_line(cause)}")
        if "Connect" in type(cause).__name__:
            return Failure("unreachable", message)
        if isinstance(error, openai.APITimeoutError):
            return Failure("transient", f"timed out after {self.model.spec.timeout_seconds:g} s")
        return Failure("transient", message)

    async def models(self) -> list[dict[str, Any]] | None:
        """List the endpoint's models. None where it gives no list."""
        try:
            listing = json.loads(await self.api.get("/models", cast_to=bytes, options={"timeout": CONNECT_SECONDS}))
            # Together sends a bare array, and an Ollama with no models sends null.
            entries = listing if isinstance(listing, list) else listing["data"] or []
            return [entry for entry in entries if isinstance(entry["id"], str)]
        except (openai.APIError, ValueError, LookupError, TypeError):
            return None

    async def provider(self) -> str:
        """Name the provider: as the settings state it, else by the host, the list of models or the port."""
        address = urlsplit(self.endpoint.url)
        name = self.model.spec.provider or providers.by_host(address.hostname or "")
        if name:
            return name
        owners = [str(entry.get("owned_by")) for entry in await self.models() or []]
        return providers.by_owners(owners) or providers.by_port(address.port) or "other"

    async def fatal(self, failure: Failure) -> FairsayError:
        """Build the error that stops the run, with advice."""
        where = f"{self.model.name} at {self.endpoint.url}"
        if failure.cause == "not_found":
            names = sorted(entry["id"] for entry in await self.models() or [])
            choices = f"Choose from: {', '.join(names[:30])}{', …' * (len(names) > 30)}."
            choices = choices if names else "Check name and address."
            return UsageError(f"There is no {where} ({failure.summary}). {choices}", excerpt=failure.excerpt)
        advice = {
            "denied": f"Check the key in {self.endpoint.key_variable or '`api_key_env`'}.",
            "quota": "The quota or credit is spent.",
            "unreachable": "Is the server running?",
        }
        message = f"{where}: {failure.summary}. {advice.get(failure.cause, '')}".strip()
        return StoppedError(message, excerpt=failure.excerpt)
