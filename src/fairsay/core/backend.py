"""What a backend offers: it turns requests into replies, for one model."""

from collections.abc import Callable, Iterable
from typing import Protocol

from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request

OnReply = Callable[[Request, Reply], None]
Generate = Callable[[Iterable[Request], OnReply], None]


class Backend(Protocol):
    """A model that is loaded, or an endpoint that serves one."""

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Call `record` once for each request, as soon as its reply is there."""

    def close(self) -> None:
        """Free the model's memory and connections."""


Build = Callable[[Model], Backend]
