"""Lets plain code that waits or works for long stop when its run is suspended. Prefect looks only between tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def stop_if_suspended() -> None:
    """Raise Prefect's signal if the run has been suspended. Outside a flow, do nothing."""
    _check.get()()


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """Have `stop_if_suspended` call this function, for the length of the block."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)
