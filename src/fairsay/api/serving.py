"""Serving a checker over HTTP from Python."""

from pathlib import Path
from typing import Any

from fairsay.api.arguments import as_options
from fairsay.core.vocabulary import Explain
from fairsay.plan.options import CHECKER_OPTIONS
from fairsay.service.settings import HOST, MAX_QUEUE, PORT, Settings


def serve(
    checker: str | Path | None = None,
    *,
    host: str = HOST,
    port: int = PORT,
    api_key_env: str | None = None,
    max_queue: int = MAX_QUEUE,
    explain: Explain = "none",
    explainer: str | None = None,
    **options: Any,
) -> None:
    """Serve a checker over HTTP, as `fairsay serve` does, until SIGTERM or Ctrl-C. It stores no text.

    Args:
        checker: "guard", "guard-small", "quick", an id, or what `train` or `calibrate` wrote. Without one, `model` and
            `strategy` say what to serve.
        host: The address to listen on. Any but loopback needs `api_key_env`.
        port: The port to listen on.
        api_key_env: The environment variable that holds the key which clients must send.
        max_queue: How many requests may be accepted and unanswered. Further ones get the status 429.
        explain: Which verdicts `/v1/check` explains if a request does not say: "flagged", "all" or "none".
        explainer: The model that explains them. It loads at the start.
        **options: The options of `check` that choose a checker, such as `only`, `threshold`, `by` and `max_cost`.
    """
    from fairsay.service import server

    chosen = as_options(checker=checker, **options).keeping_to(CHECKER_OPTIONS, "serve")
    settings = Settings.of(
        host=host, port=port, api_key_env=api_key_env, max_queue=max_queue, explain=explain, explainer=explainer
    )
    server.serve(chosen, settings)
