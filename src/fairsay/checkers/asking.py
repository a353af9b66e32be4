"""Work that needs replies from models. It yields its requests and is sent their replies, so any caller can serve it."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from fairsay.checkers.strategies.steps import Step
from fairsay.core.vocabulary import Reply, Request

T = TypeVar("T")


class Need(NamedTuple):
    """The distinct requests of one step."""

    step: Step
    requests: Sequence[Request]


Replies = Mapping[str, Reply]  # By their requests' keys. A request that gets none has the outcome `error`.
Asking = Generator[Need, Replies, T]
Ask = Callable[[Step, Sequence[Request]], Replies]


def advance(work: Asking[T], replies: Replies | None = None) -> Need | T:
    """Start the work, or send it the replies that it needed. Return its next need, or its result."""
    try:
        return next(work) if replies is None else work.send(replies)
    except StopIteration as end:
        result: T = end.value
        return result


def answered(work: Asking[T], ask: Ask) -> T:
    """Do the work with the replies that `ask` gives, and return its result."""
    reached = advance(work)
    while isinstance(reached, Need):
        reached = advance(work, ask(*reached))
    return reached
