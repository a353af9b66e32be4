"""The HTTP routes, and who may use them."""

import asyncio
import hmac
import ipaddress
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from fairsay.service.answers import as_check, as_moderation
from fairsay.service.bodies import MOST_BYTES, Body, CheckBody, ModerationBody
from fairsay.service.errors import ApiError
from fairsay.service.logs import FailureLog
from fairsay.service.metrics import Metrics
from fairsay.service.service import Form, Service

BODY_SECONDS = 30  # Without a limit, a client that stops sending would keep the server from ending.
CLIENT_GONE = 499  # nginx's status for it. It is only counted, as nobody is there to receive it.
STATUSES = {
    "400": "The JSON is broken, a field is wrong, or the input is of a kind that the checker is not for.",
    "401": "The key is missing or wrong.",
    "413": "The request is past a limit of size or count.",
    "422": "There is no verdict. The error's `code` is the outcome.",
    "429": "The queue is full. Try again after `Retry-After` seconds.",
    "502": "A call to the model failed.",
    "503": "The model is loading, its endpoint is down, or the budget is spent.",
}


def is_loopback(host: str) -> bool:
    """Tell whether a host is this machine for certain. No name is looked up."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Routes:
    """One server's ASGI application. It answers 503 until it is given a `service`."""

    def __init__(self, key: str | None, metrics: Metrics) -> None:
        self.service: Service | None = None
        self.answering = 0  # The requests whose responses are not ready yet.
        self.key, self._metrics, self._failures = key, metrics, FailureLog()
        self._posts = {"/v1/check": self.check, "/v1/moderations": self.moderations}
        self._app = self._build_app()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Hand texts straight to their route. Beside a small encoder, FastAPI's layers would take a good share."""
        if scope["method"] == "POST" and (route := self._posts.get(scope["path"])):
            self.answering += 1
            try:
                response = await route(Request(scope, receive))
            finally:
                self.answering -= 1
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _build_app(self) -> FastAPI:
        """Build the other routes, and a `/docs` for all that loads nothing from another host."""
        app = FastAPIOffline(
            title="fairsay",
            version=version("fairsay"),
            redoc_url=None,
            exception_handlers={ApiError: _on_error, HTTPException: _on_error},
        )
        guarded: dict[str, Any] = {"security": [{"key": []}]} if self.key else {}
        app.post("/v1/check", openapi_extra=_described(CheckBody) | guarded)(self.check)
        app.post("/v1/moderations", openapi_extra=_described(ModerationBody) | guarded)(self.moderations)
        app.get("/health")(self.health)
        app.get("/metrics", openapi_extra=guarded, response_class=Response)(self.metrics)
        if self.key:
            app.openapi()["components"] = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
        return app

    async def check(self, request: Request) -> Response:
        """Check texts. `results` has for each what `fairsay check --format json` writes."""
        return await self._respond(request, "check", CheckBody, as_check)

    async def moderations(self, request: Request) -> Response:
        """Check texts, with OpenAI's request and response. A category that is not checked is false."""
        return await self._respond(request, "moderations", ModerationBody, as_moderation)

    async def health(self) -> Response:
        """Answer 200 with the checkers once the model is ready, and 503 until then."""
        checkers = {kind: {"id": each.id, "name": each.strategy} for kind, each in self._ready().checkers.items()}
        return _json(200, {"status": "ready", "checkers": checkers})

    async def metrics(self, request: Request) -> Response:
        """Report counts, latency and the queue's length, in Prometheus's format."""
        self._authorize(request)
        return Response(self._metrics.render(), media_type=CONTENT_TYPE_LATEST)

    async def _respond(self, request: Request, route: str, body_type: type[Body], form: Form) -> Response:
        try:
            self._authorize(request)
            response = await self._answer(request, route, body_type.read(await _content(request)), form)
        except ClientDisconnect:
            response = Response(status_code=CLIENT_GONE)
        except Exception as error:
            response = _on_error(request, error)
            if not isinstance(error, ApiError):
                self._failures.note(response.status_code, error)
        self._metrics.requests.labels(route, response.status_code).inc()
        return response

    async def _answer(self, request: Request, route: str, body: Body, form: Form) -> Response:
        service, started = self._ready(), time.monotonic()
        explain = (body.explain or service.explain) if isinstance(body, CheckBody) else "none"
        sheet = body.sheet()
        with service.place_in_queue(), _while_connected(request):
            status, content = await service.answer(sheet, explain, form)
        self._metrics.latency.labels(route).observe(time.monotonic() - started)
        if status >= 500:
            self._failures.note(status)
        return Response(content, status, media_type="application/json")

    def _ready(self) -> Service:
        if self.service is None:
            raise ApiError(503, "loading", "The model is still loading.", headers={"Retry-After": "5"})
        return self.service

    def _authorize(self, request: Request) -> None:
        """Require the key. Without one, refuse web pages, as any site could have a browser call loopback."""
        if self.key:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.key.encode()):
                message = "The key is missing or wrong. Send the header `Authorization: Bearer KEY`."
                raise ApiError(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})
        elif origin := request.headers.get("origin"):
            with suppress(ValueError):
                if is_loopback(urlsplit(origin).hostname or ""):
                    return
            message = "A web page from another host needs a key. Start the server with --api-key-env."
            raise ApiError(403, "foreign_origin", message)


async def _content(request: Request) -> bytes:
    """Read a request's body, and stop as soon as it is known to be too large."""
    too_large = f"The body has more than {MOST_BYTES:,} bytes. Send fewer or shorter texts."
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise ApiError(413, "body_too_large", too_large)
    content = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > MOST_BYTES:
                    raise ApiError(413, "body_too_large", too_large)
    except TimeoutError:
        message = f"The body did not arrive within {BODY_SECONDS} s."
        raise ApiError(408, "body_too_slow", message, headers={"Connection": "close"}) from None
    return bytes(content)


@contextmanager
def _while_connected(request: Request) -> Iterator[None]:
    """Cancel the block if the client goes, and raise `ClientDisconnect`."""
    answering = asyncio.current_task()
    assert answering

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        answering.cancel()

    watching = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if watching.done() and not answering.uncancel():
            raise ClientDisconnect from None
        raise
    finally:
        watching.cancel()


def _on_error(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = (
            f"{error.detail}. The routes are POST /v1/check and /v1/moderations, and GET /health, /metrics, /docs."
        )
        error = ApiError(error.status_code, "unknown_route", message, headers=dict(error.headers or {}))
    described = ApiError.of(error)
    return _json(described.status, described.body, described.headers)


def _json(status: int, body: dict[str, Any], headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body), status, headers, "application/json")  # In ASCII, even a lone surrogate can go.


def _described(body_type: type[Body]) -> dict[str, Any]:
    """Describe a route for `/docs`. It reads its own body, so as to limit its size and to word its errors."""
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": body_type.model_json_schema()}}},
        "responses": {status: {"description": description} for status, description in STATUSES.items()},
    }
