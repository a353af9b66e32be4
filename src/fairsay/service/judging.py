"""One request's rows through the checker, as if it were the only request.

`Checking.results` waits for each step's replies, and an event loop cannot. So it is run until it needs replies that are
not there yet, and run again once they are. For a short text, that costs much less than a thread for each request would.
"""

from collections.abc import Mapping, Sequence

from more_itertools import ilen

from fairsay.service.answers import Findings
from fairsay.service.bodies import MOST_SPANS
from fairsay.service.errors import ApiError
from fairsay.tasks.check.checking import Checking
from fairsay.tasks.core.errors import UsageError
from fairsay.tasks.core.vocabulary import Reply, Request
from fairsay.tasks.core.words import counted
from fairsay.tasks.files import columns
from fairsay.tasks.files.sheet import Sheet
from fairsay.tasks.spans.split import split
from fairsay.tasks.strategies.steps import Step


class RepliesNeeded(Exception):  # noqa: N818  It is no error.
    """Judging has got as far as these requests."""

    def __init__(self, step: Step, requests: Sequence[Request]) -> None:
        self.step, self.requests = step, requests


class Judging:
    """A request's rows, and the replies that have come for them so far."""

    def __init__(self, checking: Checking, sheet: Sheet) -> None:
        try:
            self._rows = list(columns.texts(sheet, checking.options.layout))
            self._checking = checking.for_rows(self._rows)
            self._warnings = self._checking.unread(sheet, self._rows)
        except UsageError as error:
            raise ApiError(400, "unsupported_input", str(error), "input") from None
        self._limit_spans()
        self._sheet, self._columns = sheet, self._checking.columns(self._rows)
        self._replies: dict[str, Reply] = {}

    def findings(self) -> Findings:
        """Judge the rows, or raise `RepliesNeeded`."""
        results = self._checking.results(self._rows, [*self._columns, "margins"], self._ask)
        checker = next(iter(self._checking.checkers.values()))
        return Findings(self._sheet, self._columns, results, checker, self._warnings)

    def add(self, needed: RepliesNeeded, replies: Mapping[str, Reply]) -> None:
        """Take the replies that were needed. A failed call gets a warning, as it may cost only an explanation."""
        added = {request.key: replies[request.key] for request in needed.requests}
        self._replies |= added
        if failures := [reply.error for reply in added.values() if reply.outcome == "error"]:
            calls = counted(len(failures), "call")
            self._warnings.append(f"{calls} to {needed.step.model.name} failed: {failures[0]}")

    def _ask(self, step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        if missing := [request for request in requests if request.key not in self._replies]:
            raise RepliesNeeded(step, missing)
        return self._replies

    def _limit_spans(self) -> None:
        """Refuse a request with too many spans, as each is a call and holds a prompt in memory."""
        items = [self._checking.item(text) for row in self._rows for text in row]
        if sum(len(item.text) for item in items) > MOST_SPANS:
            units = [(item.text, self._checking.checkers[item.kind].unit) for item in items]
            if (count := sum(ilen(split(text, unit)) for text, unit in units if unit)) > MOST_SPANS:
                message = f"The request has {count:,} spans, and the limit is {MOST_SPANS:,}. Send less at once."
                raise ApiError(413, "too_many_spans", message, "input")
