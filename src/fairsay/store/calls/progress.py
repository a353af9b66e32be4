"""Telling the user how a stage's calls are going."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

from fairsay.core.backend import OnReply
from fairsay.core.errors import split_quotation
from fairsay.core.model import Model
from fairsay.core.suspension import stop_if_suspended
from fairsay.core.vocabulary import Reply, Request
from fairsay.core.words import counted

log = logging.getLogger(__name__)


@dataclass
class Count:
    """How far a stage's calls are. A call that failed is not done: the next run makes it again."""

    total: int
    done: int = 0
    failed: int = 0

    def __str__(self) -> str:
        failed = f", {self.failed:,} failed" if self.failed else ""
        return f"{self.done:,} of {counted(self.total, 'call')} done{failed}"


Progress = Callable[[Count], object]  # Is given the count before the first call. The count then grows with each reply.


@contextmanager
def progress_bar(label: str, total: int, progress: Progress | None) -> Iterator[OnReply]:
    """Draw a bar, and yield the function that counts a reply."""
    count = Count(total)
    if progress:
        progress(count)
    interval = 0.2 if sys.stderr.isatty() else 30  # A log file gets a line now and then, not a redrawn bar.
    with tqdm(desc=label, total=total, unit="call", mininterval=interval, maxinterval=60, smoothing=0.02) as bar:

        def count_reply(_request: Request, reply: Reply) -> None:
            if reply.outcome == "error":
                count.failed += 1
                bar.set_postfix(failed=count.failed, refresh=sys.stderr.isatty())
            else:
                count.done += 1
                bar.update()
            stop_if_suspended()

        yield count_reply


def warn_of_unreadable(model: Model, causes: Iterable[tuple[str, int]]) -> None:
    """Warn of each cause that leaves some of a model's replies without a verdict, given with their number."""
    for cause, count in causes:
        ours, excerpt = split_quotation(cause)
        message = "No verdict from %s of the replies of %s. %s"
        log.warning(message, f"{count:,}", model.name, ours, extra={"excerpt": excerpt})
