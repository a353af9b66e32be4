"""Counts calls, tokens and money, and holds a run to its budget."""

import json
import logging
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from threading import Condition
from typing import Any

from fairsay.checkers.replies.outcomes import THINKING_TOKENS
from fairsay.core.backend import Generate, OnReply
from fairsay.core.errors import StoppedError
from fairsay.core.model import Model
from fairsay.core.usage import CutThinking, Usage
from fairsay.core.vocabulary import Reply, Request
from fairsay.core.words import counted
from fairsay.store.attempts import Spending
from fairsay.store.journal import Journal

log = logging.getLogger(__name__)

# `too_long` is left out too: it costs nothing, and a larger context mends it.
NOT_STORED = ("error", "too_long")
_ACCOUNTS = Condition()  # Held to change an account, which meters in several threads may share.


@dataclass
class Tally:
    """The calls, tokens and cost of one model in one stage. `cost` is None without prices, and `error` is the first."""

    model: str
    stage: str
    made: int = 0
    reused: int = 0
    failed: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    error: str | None = None


@dataclass
class Account:
    """A run's budget and its tallies. They grow with each reply, so they are right when a stage stops midway."""

    run_id: str = ""
    max_cost: float | None = None
    tallies: list[Tally] = field(default_factory=list)
    # The most tokens that a call is expected to write beyond its cap, for each model identity that has replied.
    extra_tokens: dict[str, int] = field(default_factory=dict)
    calls_in_flight: int = 0
    reserved: float = 0.0  # The most that those calls are likely to cost.
    # What the run spent before these tallies: before a Retry or a Resume, or on other files. The budget covers it.
    earlier: Spending = field(default_factory=Spending)

    def open(self, model: str, stage: str) -> Tally:
        """Start the tally of a model in a stage."""
        self.tallies.append(Tally(model, stage))
        return self.tallies[-1]

    def tally(self, model: str, stage: str) -> Tally:
        """Return the tally of a model in a stage, and start it if there is none."""
        with _ACCOUNTS:
            found = (tally for tally in self.tallies if (tally.model, tally.stage) == (model, stage))
            return next(found, None) or self.open(model, stage)

    def total(self, name: str) -> int:
        """Sum one of the tallies' counts, such as `made`."""
        return sum(getattr(tally, name) for tally in self.tallies)

    @property
    def cost(self) -> float | None:
        """What these tallies cost. None where no model has prices."""
        costs = [tally.cost for tally in self.tallies if tally.cost is not None]
        return sum(costs) if costs else None

    @property
    def in_all(self) -> Spending:
        """The calls and cost of the whole run, with what it spent earlier."""
        costs = [cost for cost in (self.earlier.cost, self.cost) if cost is not None]
        return Spending(self.earlier.calls + self.total("made"), sum(costs) if costs else None)

    @property
    def summary(self) -> str:
        """One line on what a run did."""
        calls = f"{counted(self.total('made'), 'call')} made, {self.total('reused'):,} reused"
        failed = f", {self.total('failed'):,} failed" if self.total("failed") else ""
        tokens = f"{self.total('prompt_tokens'):,} tokens in, {self.total('completion_tokens'):,} out"
        return f"{calls}{failed}; {tokens}" + ("" if self.cost is None else f"; cost {self.cost:.4f}")

    @property
    def forecast(self) -> str:
        """One line on what a run would do, for an account that holds estimates."""
        tokens = f"about {self.total('prompt_tokens'):,} tokens in and {self.total('completion_tokens'):,} out"
        cost = "no prices are set" if self.cost is None else f"estimated cost {self.cost:.4f}"
        return f"{counted(self.total('made'), 'call')} to make and {self.total('reused'):,} cached; {tokens}; {cost}."


@dataclass
class Meter:
    """Makes one model's calls in one stage: it lets out those that the budget allows, and stores and counts replies.

    Each call in flight has its highest likely cost reserved. `failures` gathers the replies that are not stored.
    """

    model: Model
    journal: Journal | None  # None: no reply is stored.
    account: Account
    tally: Tally
    failures: list[dict[str, Any]] = field(default_factory=list)
    _reserved: dict[str, float] = field(default_factory=dict)
    _first_tries: dict[str, list[Usage]] = field(default_factory=dict)

    def ask(self, ask: Generate, requests: Iterator[Request], total: int, on_reply: OnReply) -> None:
        """Make the `total` calls, and stop with an error if the budget runs out first."""
        left = total
        waiting = deque(islice(requests, 1))  # The next request, after any that must be asked again.

        def affordable() -> Iterator[Request]:
            while waiting and self._reserve(waiting[0]):
                request = waiting.popleft()
                if not waiting:
                    waiting.extend(islice(requests, 1))
                yield request

        def record(request: Request, reply: Reply) -> None:
            nonlocal left
            with _ACCOUNTS:
                self._pay(request, reply)
            if isinstance(reply, CutThinking):
                waiting.appendleft(request)
            else:
                left -= 1
                self._store(request, reply)
                on_reply(request, reply)

        # Calls usually cost less than was reserved for them, which pays for a further round.
        while waiting and self._will_fit(waiting[0]):
            try:
                ask(affordable(), record)
            finally:
                for key in list(self._reserved):
                    self._release(key)
        if waiting and self.account.extra_tokens.get(self.model.identity):
            log.warning("With its thinking, a call to %s may cost %.4g.", self.model.name, self._ceiling(waiting[0]))
        if waiting:
            raise StoppedError(
                f"Spent {self.account.in_all.cost or 0:.4g} of --max-cost {self.account.max_cost:g}, "
                f"with {counted(left, 'call')} left to make to {self.model.name}."
            )

    def _ceiling(self, request: Request) -> float:
        """Price a call at its most, with the thinking that this model has shown."""
        spec = self.model.spec
        # Until an endpoint has replied, nothing says that its cap covers thinking. One call may go out to see.
        unseen = THINKING_TOKENS if spec.backend == "openai" and self.account.calls_in_flight else 0
        extra = self.account.extra_tokens.get(self.model.identity, unseen)
        completion = request.max_tokens + spec.thinking_tokens + extra
        return spec.cost(request.characters / 2, completion, batched=spec.batch) or 0.0

    def _fits(self, request: Request) -> bool:
        if self.account.max_cost is None:
            return True
        ceiling = self._ceiling(request)
        spent = self.account.in_all.cost or 0
        return not ceiling or spent + self.account.reserved + ceiling <= self.account.max_cost

    def _will_fit(self, request: Request) -> bool:
        """Tell whether a call fits the budget. One to an endpoint waits to see what other threads' calls cost."""
        with _ACCOUNTS:
            if self.model.spec.backend == "openai":
                _ACCOUNTS.wait_for(lambda: self._fits(request) or not self.account.calls_in_flight)
            return self._fits(request)

    def _reserve(self, request: Request) -> bool:
        """Reserve a call's highest likely cost, and tell whether the budget had room for it."""
        with _ACCOUNTS:
            if not self._fits(request):
                return False
            self._release(request.key)
            self._reserved[request.key] = self._ceiling(request)
            self.account.calls_in_flight += 1
            self.account.reserved += self._reserved[request.key]
            return True

    def _release(self, key: str) -> None:
        with _ACCOUNTS:
            if key in self._reserved:
                self.account.calls_in_flight -= 1
                self.account.reserved -= self._reserved.pop(key)
                _ACCOUNTS.notify_all()

    def _pay(self, request: Request, reply: Reply) -> None:
        """Count a try's tokens and cost in place of what was reserved for it."""
        self.tally.prompt_tokens += reply.prompt_tokens
        self.tally.completion_tokens += reply.completion_tokens
        cost = self._cost(reply)
        if cost is not None:
            self.tally.cost = (self.tally.cost or 0) + cost
        self._release(request.key)
        if reply.completion_tokens or isinstance(reply, CutThinking):
            self._learn_thinking(request, reply)
        if isinstance(reply, CutThinking):
            self._first_tries.setdefault(request.key, []).append(
                Usage(reply.prompt_tokens, reply.cached_tokens, reply.completion_tokens)
            )

    def _learn_thinking(self, request: Request, reply: Reply) -> None:
        """Raise what later calls reserve, if this one shows that they may write more than the cap."""
        extra = self.account.extra_tokens.get(self.model.identity, 0)
        if isinstance(reply, CutThinking):
            extra = max(extra, THINKING_TOKENS)
        if reply.completion_tokens > request.max_tokens + self.model.spec.thinking_tokens + extra:
            extra = 2 * reply.completion_tokens  # The cap does not bind this model, and the next call may think longer.
        self.account.extra_tokens[self.model.identity] = extra

    def _store(self, request: Request, reply: Reply) -> None:
        """Count a request's last reply and store it, with the tokens of all its tries."""
        for usage in self._first_tries.pop(request.key, []):
            usage.add_to(reply)
        if reply.outcome in NOT_STORED:
            self.failures.append({"key": request.key, "outcome": reply.outcome, "error": reply.error})
        elif self.journal is not None:
            self.journal.append(self._row(request, reply, self._cost(reply)))
        if reply.outcome == "error":
            self.tally.failed += 1
            self.tally.error = self.tally.error or reply.error
        else:
            self.tally.made += 1

    def _cost(self, reply: Reply) -> float | None:
        return self.model.spec.cost(reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens, reply.batched)

    def _row(self, request: Request, reply: Reply, cost: float | None) -> dict[str, Any]:
        row = {name: value for name, value in vars(reply).items() if name not in ("text", "sent", "error")}
        return row | {
            "key": request.key,
            "model": self.model.name,
            "identity": request.identity,
            "stage": self.tally.stage,
            "request": json.dumps(reply.sent, ensure_ascii=False),
            "reply": reply.text,
            "choices": json.dumps(reply.choices) if reply.choices else None,
            "cost": cost,
            "run_id": self.account.run_id,
            "made_at": time.time(),
        }
