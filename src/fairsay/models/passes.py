"""A hook between a model's forward passes, where a server lets short work cut in on long work, or abandons it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_hook: ContextVar[Callable[[], None]] = ContextVar("between_passes", default=lambda: None)


def between_passes() -> None:
    """Run the caller's hook. It may raise, and it may call any model, including the one that has paused here."""
    _hook.get()()


@contextmanager
def calling_between_passes(hook: Callable[[], None]) -> Iterator[None]:
    """Have the models that run in this block, in this thread, call `hook` between their passes."""
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)
