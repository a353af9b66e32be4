"""A server's life: it listens, loads its checker, serves, and finishes what it has accepted."""

import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from fairsay.checking.loaded import LoadedModels
from fairsay.core.errors import UsageError
from fairsay.models.engine.memory import limit_kernel_caches
from fairsay.plan.options import RunOptions
from fairsay.service.logs import without_quotations
from fairsay.service.metrics import Metrics
from fairsay.service.routes import Routes, is_loopback
from fairsay.service.service import Service
from fairsay.service.settings import Settings

log = logging.getLogger(__name__)

KEEP_ALIVE_SECONDS = 75  # Longer than a load balancer usually keeps an idle connection.
BACKLOG = 2048
SENDING_SECONDS = 5  # How long a server that is stopping waits for its clients to read their responses.


def serve(options: RunOptions, settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. A second one ends the server without finishing what it has accepted."""
    limit_kernel_caches()
    with started(options, settings) as url, _stop_signals() as is_stopped:
        gc.freeze()  # A full collection would go through all of torch's objects, and hold up every request.
        log.info("Serving on %s. The routes are described at %s/docs.", url, url)
        try:
            while not is_stopped():
                time.sleep(0.1)
        finally:
            gc.unfreeze()
        log.info("Finishing the requests that were accepted.")


@contextmanager
def started(options: RunOptions, settings: Settings) -> Iterator[str]:
    """Serve from other threads for the length of the block, and yield the server's URL once it is ready."""
    metrics = Metrics()
    routes = Routes(read_key(settings), metrics)
    with _listen(settings) as listener, without_quotations(), ExitStack() as loaded, _running(routes, listener):
        explain = settings.explain
        if explain == "none" and settings.explainer and not options.reasons:
            explain = "flagged"  # So that it loads now. With --reasons, it may be named only to give those.
        models = loaded.enter_context(closing(LoadedModels(options, explain, settings.explainer)))
        service = loaded.enter_context(closing(Service(models, metrics, settings.max_queue, settings.explain)))
        service.warm_up()
        routes.service = service
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"http://{host}:{listener.getsockname()[1]}"


def read_key(settings: Settings) -> str | None:
    """Return the key that clients must send. Only a server on loopback may have none."""
    if settings.api_key_env is None:
        if not is_loopback(settings.host):
            raise UsageError(
                f"--host {settings.host!r} is not loopback, so clients must send a key. "
                "Put one in an environment variable, and name that with --api-key-env."
            )
        return None
    key = os.environ.get(settings.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        # The name is not shown, as it may be the key itself, given by mistake.
        raise UsageError("--api-key-env must name an environment variable that holds the key, in printable ASCII.")
    return key


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(
            f"Cannot listen on {settings.host}, port {settings.port}: {cause}. Give another --host or --port."
        ) from None
    # Connections inherit this. Without it, a response's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _running(routes: Routes, listener: socket.socket) -> Iterator[None]:
    """Run uvicorn in a thread, which leaves signals to the caller and works beside a notebook's event loop."""
    config = uvicorn.Config(
        routes,
        # A server with a key may face strangers. httptools is quicker, but only h11 limits the size of headers.
        http="h11" if routes.key else "httptools",
        log_config=None,
        access_log=False,  # A path or a query may hold a text.
        proxy_headers=False,
        lifespan="off",
        ws="none",
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="fairsay-http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        try:
            deadline = time.monotonic() + SENDING_SECONDS
            while thread.is_alive() and time.monotonic() < deadline:
                thread.join(0.1)
                if routes.answering:
                    deadline = time.monotonic() + SENDING_SECONDS
        finally:
            server.force_exit = True


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether SIGTERM or SIGINT has come. Only the main thread can catch them."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
