"""Judging with the call cache and the budget around it, as `check`, `calibrate` and `train` do.

The calls of benchmarks are reused, and new calls go to the workspace's `private/`. Nothing else is stored.
"""

import logging
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple

from more_itertools import chunked

from fairsay.checkers.asking import Asking, T, answered
from fairsay.checkers.checker import Checker
from fairsay.checkers.judge import Known, chains_with_items, run_chain
from fairsay.checkers.strategies.steps import Step
from fairsay.core.vocabulary import Item, Reply, Request
from fairsay.models import backends, resident
from fairsay.plan.options import RunOptions
from fairsay.store import journal
from fairsay.store.calls.forecast import stand_ins
from fairsay.store.calls.meter import NOT_STORED, Account, Meter
from fairsay.store.calls.progress import Progress, progress_bar, warn_of_unreadable
from fairsay.store.calls.stored import stored_replies
from fairsay.store.workspace import Workspace
from fairsay.tasks.run.state import Run, run_lock

log = logging.getLogger(__name__)

CHUNK = 5000  # Items are judged this many at a time, so that memory does not grow with a file.

# Runs one step's calls, and tells of their progress. In a flow, it makes them a Prefect task.
RunStep = Callable[[Step, Callable[[Progress | None], bool]], object]


class Work(Generic[T]):
    """Judging that is still to be done, with the items and the checkers that it may ask about them.

    With `keep_loaded`, the last models stay in memory for the next `check`.
    """

    # Prefect would store the attributes of a flow's parameter, and so the texts, if they were fields or a dict.
    __slots__ = ("asking", "checkers", "items", "keep_loaded", "options", "result", "workspace")
    result: T  # Once it has run.

    def __init__(
        self,
        options: RunOptions,
        items: Sequence[Item],
        checkers: Sequence[Checker],
        asking: Asking[T],
        keep_loaded: bool = False,
    ) -> None:
        self.options, self.items, self.checkers, self.asking = options, items, checkers, asking
        self.workspace, self.keep_loaded = Workspace.open(options.workspace), keep_loaded

    def __getstate__(self) -> None:
        """Leave all behind when Ray sends a flow's parameters to its workers, which get only requests."""

    def has_more_than(self, count: int) -> bool:
        """Tell whether the checkers judge more than so many texts or spans."""
        if len(self.items) > count:
            return True
        return any(len(items) > count for _, items in self._chains(self.items))

    def estimate(self) -> Account:
        """Count the calls, tokens and cost, without making a call. A checker that gets only some items gets all."""
        if any(part.head.passes_on_some for checker in self.checkers for part in checker.walk()):
            log.info("This estimate is an upper bound: it assumes that every text is escalated or given a reason.")
        account, stores = Account(), [self.workspace.private(), self.workspace]

        def stand_in(step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
            tally = account.tally(step.model.name, step.stage)
            replies = stored_replies(stores, step.model, requests)
            tally.reused += len(replies)
            made_up = stand_ins(stores, step.model, (each for each in requests if each.key not in replies), tally)
            return replies | {key: Reply("answered", text) for key, text in made_up}

        with stores[0].guard(), run_lock(stores[0], uuid.uuid4().hex):
            journal.recover(stores[0])
            for chunk in chunked(self.items, CHUNK):
                known: Known = {}
                for chain, items in self._chains(chunk):
                    answered(run_chain(chain, items, known), stand_in)
        return account

    def run(self, run_id: str, run_step: RunStep = lambda _step, calls: calls(None)) -> Run:
        """Do the work as a recorded run. It ends in an `UnfinishedRunError` if any call failed or was left undone."""
        try:
            with Run.started(self.workspace.private(), run_id, self.options) as run, run.recorded(self.checkers):
                self.result = answered(self.asking, CachedCalls(run, self.workspace, run_step, self.keep_loaded))
            return run
        finally:
            if not self.keep_loaded:
                resident.unload()

    def _chains(self, items: Sequence[Item]) -> list[tuple[Checker, Sequence[Item]]]:
        by_kind = ((checker, [item for item in items if item.kind == checker.kind]) for checker in self.checkers)
        return [chain for checker, fitting in by_kind for chain in chains_with_items(checker, fitting)]


Evaluate = Callable[[Work[Any]], Run]  # Runs the work, in a flow or outside one.


class Evaluator(NamedTuple):
    """Gives a fit the results of its judging."""

    options: RunOptions
    evaluate: Evaluate

    def __call__(self, items: Sequence[Item], checkers: Sequence[Checker], asking: Asking[T]) -> T:
        """Do the work, and return its result."""
        self.evaluate(work := Work(self.options, items, checkers, asking))
        return work.result


class CachedCalls:
    """An `ask` that pays only for the calls that the workspace lacks. A model that stops the run stops no other."""

    def __init__(self, run: Run, benchmarks: Workspace, run_step: RunStep, keep_loaded: bool) -> None:
        self._run, self._run_step, self._keep_loaded = run, run_step, keep_loaded
        self._stores = [run.workspace, benchmarks]
        self._stopped: set[str] = set()
        self._last_loaded = ""

    def __call__(self, step: Step, requests: Sequence[Request]) -> Mapping[str, Reply]:
        """Return the replies by key, or none at all if the model has stopped the run."""
        replies: dict[str, Reply] = {}
        if step.model.identity not in self._stopped:
            with self._run.continue_on_error():
                self._run_step(step, lambda progress: self._fill(replies, step, requests, progress))
                return replies
        self._stopped.add(step.model.identity)
        return {}

    def _fill(
        self, replies: dict[str, Reply], step: Step, requests: Sequence[Request], progress: Progress | None
    ) -> bool:
        """Look the requests up, and make the calls that are missing. Return whether there were any."""
        private, account = self._run.workspace, self._run.account
        model = replace(step.model, notes=private.root / "journal" / step.model.identity)  # A batch's files hold texts.
        tally = account.tally(model.name, step.stage)
        with private.guard(), journal.turn(private, model.identity, model.name) as model_journal:
            replies |= stored_replies(self._stores, model, requests)
            tally.reused += len(replies)
            if missing := [request for request in requests if request.key not in replies]:
                if not self._keep_loaded and model.spec.backend != "onnx" and self._last_loaded != model.identity:
                    resident.unload()
                    self._last_loaded = model.identity
                generate = backends.load(model, self._run.options.runner)
                with progress_bar(step.label, len(missing), progress) as count_reply:

                    def record(request: Request, reply: Reply) -> None:
                        replies[request.key] = replace(reply, sent={})
                        count_reply(request, reply)

                    Meter(model, model_journal, account, tally).ask(generate, iter(missing), len(missing), record)
        causes = Counter(reply.error for reply in replies.values() if reply.error and reply.outcome not in NOT_STORED)
        warn_of_unreadable(model, causes.most_common(3))
        return bool(missing)
