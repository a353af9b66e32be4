"""Keeps clients' texts out of the log. An exception's message may quote one, as a provider's error does."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fairsay.core.errors import FairsayError

log = logging.getLogger(__name__)

QUIET_SECONDS = 60


@contextmanager
def without_quotations() -> Iterator[None]:
    """In the block, have each of our log records name an exception's type in place of its message."""
    make_record = logging.getLogRecordFactory()

    def make_discreet_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if str(record.name).startswith("fairsay.") and isinstance(record.args, tuple):
            record.args = tuple(type(each).__name__ if isinstance(each, Exception) else each for each in record.args)
        return record

    logging.setLogRecordFactory(make_discreet_record)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)


class FailureLog:
    """Logs the requests that the server failed to answer, each kind at most once a minute."""

    def __init__(self) -> None:
        self._quiet_until: dict[int, float] = {}

    def note(self, status: int, error: Exception | None = None) -> None:
        """Log a failure. For a fault of ours, say where in the code it arose."""
        if time.monotonic() >= self._quiet_until.get(status, 0):
            self._quiet_until[status] = time.monotonic() + QUIET_SECONDS
            where = ""
            if error and not isinstance(error, FairsayError):
                where = f"\n{''.join(traceback.format_tb(error.__traceback__))}{type(error).__name__}"
            message = "A request failed with status %d. The cause may quote its text, so only its client was told.%s"
            log.warning(message, status, where)
