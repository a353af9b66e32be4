"""The thread in which loaded checkers run their models, and what keeps a fork from catching a check halfway."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Condition, Event
from typing import TypeVar

from fairsay.models.passes import between_passes, calling_between_passes
from fairsay.models.resident import IN_PROCESS

T = TypeVar("T")

_is_model_thread: ContextVar[bool] = ContextVar("is_model_thread", default=False)
_is_checking: ContextVar[bool] = ContextVar("is_checking", default=False)


def in_model_thread(work: Callable[[], T]) -> T:
    """Do the work in the one thread that loads and runs models, and wait for it.

    Each thread that runs torch keeps OpenMP threads of its own, and those slow any other thread's passes by half.
    """
    if _is_model_thread.get():
        return work()
    is_abandoned, callers = Event(), copy_context()

    def between() -> None:
        if is_abandoned.is_set():
            raise CancelledError
        callers.copy().run(between_passes)

    def run() -> T:
        with IN_PROCESS, calling_between_passes(between):
            return work()

    callers.run(_is_model_thread.set, True)  # The caller's hook runs there too, and may call a model.
    try:
        return _model_thread(os.getpid()).submit(callers.copy().run, run).result()
    finally:
        is_abandoned.set()  # After Ctrl-C, the work ends at its next pass.


@cache
def _model_thread(_process: int) -> ThreadPoolExecutor:
    """Start the thread of a process. A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(1, "fairsay-models")


class _Checks:
    """Counts the checks that are under way. A fork waits for them, as its child could never free their locks."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._hold, after_in_parent=self._release, after_in_child=self._in_child)

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """Keep other threads from forking for the length of the block."""
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._count += 1
        token = _is_checking.set(True)
        try:
            yield
        finally:
            _is_checking.reset(token)
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def _hold(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._count or _is_checking.get() or _is_model_thread.get())
        IN_PROCESS.acquire()

    def _release(self) -> None:
        IN_PROCESS.release()
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def _in_child(self) -> None:
        IN_PROCESS.release()
        self._reset()

    def _reset(self) -> None:
        self._changed, self._count, self._forks = Condition(), 0, 0


checking = _Checks().under_way
