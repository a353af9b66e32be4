"""What all of our flows have in common: their names, their logs, and no stored result."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, flow
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.filesystems import WritableFileSystem
from prefect.logging.handlers import APILogHandler
from prefect.states import Cancelled

from fairsay.core.errors import FairsayError
from fairsay.core.option_names import for_the_reader
from fairsay.core.process import is_deployed
from fairsay.files.text import printable

log = logging.getLogger(__name__)
_OUR_LOGGER = logging.getLogger("fairsay")

WITHHELD = (
    "The error's details may quote your text, so they are not recorded here. "
    "They are printed in the terminal of `fairsay ui`, or of the worker."
)
_SUSPENDED = "The run that started it was suspended. Resume goes on in a new one."

P = ParamSpec("P")
R = TypeVar("R")

# The form comes with a name such as `mu4-gorgoroth`.
_MADE_UP = re.compile(
    r"(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|omicron|pi|rho|sigma|tau|upsilon|phi"
    r"|chi|psi|omega)\d*-\S+"
)


def fairsay_flow(name: str, title: Callable[[], str], **settings: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Make a flow whose runs are named by `title`, unless the user has typed a name."""

    def decorate(work: Callable[P, R]) -> Flow[P, R]:
        @flow(name=name, flow_run_name=lambda: _run_name(title()), persist_result=False, **settings)
        @wraps(work)
        def made(*arguments: P.args, **named: P.kwargs) -> R:
            with _in_prefect():  # As a decorator it would hold a generator, and Ray could not pickle the flow.
                return work(*arguments, **named)

        made.result_storage = _Nowhere()  # As an argument, it would have to be saved on the server first.
        return made

    # Prefect adds this handler itself only if it is imported after fairsay, and a work pool's worker imports it first.
    if not any(isinstance(handler, APILogHandler) for handler in _OUR_LOGGER.handlers):
        _OUR_LOGGER.addHandler(APILogHandler())
    for logger in ("", "fairsay", "prefect.flow_runs", "prefect.task_runs"):
        for handler in logging.getLogger(logger).handlers:
            handler.addFilter(_make_plain)
    return decorate


@contextmanager
def _in_prefect() -> Iterator[None]:
    """Send our INFO lines to the UI too, show an error's excerpt outside it, and end a suspended subflow."""
    level, context = _OUR_LOGGER.level, FlowRunContext.get()
    is_subflow = bool(context and context.flow_run and context.flow_run.parent_task_run_id)
    _OUR_LOGGER.setLevel(level or min(logging.INFO, _OUR_LOGGER.getEffectiveLevel()))
    try:
        yield
    except FairsayError as error:
        if error.excerpt and is_deployed() and not is_subflow:
            log.warning(WITHHELD)
            sys.stderr.write(printable(f"{error.with_excerpt()}\n", keep="\n"))
        raise
    except Pause:
        if context and context.flow_run and is_subflow:  # Prefect would show it as Running for ever.
            context.client.set_flow_run_state(context.flow_run.id, Cancelled(message=_SUSPENDED), force=True)
        raise
    finally:
        _OUR_LOGGER.setLevel(level)


def _run_name(title: str) -> str:
    """Choose between the title and the given name. One that looks made up may have been typed, so it stays too."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if run is None or run.deployment_id is None or run.auto_scheduled:
        return title
    return f"{title} ({run.name})" if _MADE_UP.fullmatch(run.name) else run.name


def _make_plain(record: logging.LogRecord) -> bool:
    """Drop the traceback of a failure that has a message for the user, and name options as the reader knows them."""
    if record.exc_info and isinstance(record.exc_info[1], FairsayError):
        record.msg, record.args = str(record.exc_info[1]), ()
        record.exc_info = record.exc_text = None
    else:
        record.msg, record.args = for_the_reader(record.getMessage()), ()
    return True


class _Nowhere(WritableFileSystem):
    """Keeps no result. Prefect pickles every error under the user's home, and an error may quote their text."""

    def _resolve_path(self, path: str) -> None:
        """Tell Prefect that a result has no path."""

    def read_path(self, path: str, **_: Any) -> Any:
        raise ValueError("No result is kept.")

    def write_path(self, path: str, content: bytes, **_: Any) -> Any:
        return None

    async def awrite_path(self, path: str, content: bytes) -> None:
        return None
