"""Tasks that obey Suspend and Cancel. Prefect alone leaves a suspended task Running, and a cancelled one Crashed."""

import signal
from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import State, task
from prefect._flow_run_suspension import raise_if_flow_run_suspension_requested
from prefect._internal.control_listener import get_intent
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import Pause, TerminationSignal
from prefect.states import Cancelled, Completed

from fairsay.core import suspension

STAGE: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


def finished(*, worked: bool) -> State[None]:
    """Return the state of a task that ended well, which is Cached if it had nothing to do."""
    return Completed() if worked else Completed(name="Cached", message="Nothing was left to do.")


def stoppable_task(**settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a task that ends as Suspended or Cancelled when its run is, and then stops the flow."""

    def decorate(work: Callable[..., Any]) -> Callable[..., Any]:
        @task(**STAGE, **settings)
        @wraps(work)
        def until_stopped(*arguments: Any, **named: Any) -> Any:
            try:
                with suspension.checked_by(raise_if_flow_run_suspension_requested):
                    return work(*arguments, **named)
            except Pause:  # Prefect raises it again once the task has ended.
                return Cancelled(name="Suspended", message="Resume goes on from here.")
            except TerminationSignal:
                if get_intent() != "cancel":
                    raise
                return Cancelled(message="Retry goes on from here.")

        @wraps(work)
        def run(*arguments: Any, **named: Any) -> Any:
            result = until_stopped(*arguments, **named)
            if isinstance(result, State) and result.is_cancelled():
                raise TerminationSignal(signal.SIGTERM)
            return result

        return run

    return decorate
