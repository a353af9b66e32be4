"""Counts calls, tokens and money, and holds a run to its budget."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from fairsay.tasks.method.backend import Generate
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.vocabulary import Reply, Request
from fairsay.tasks.store.journal import Journal

# `too_long` is left out too: it costs nothing, and a larger context mends it.
NOT_STORED = ("error", "too_long")


@dataclass
class Tally:
    """One model's work in one stage."""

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
    """One run's work so far. It stays true when a stage stops midway."""

    run_id: str = ""
    max_cost: float | None = None
    tallies: list[Tally] = field(default_factory=list)

    def open(self, model: str, stage: str) -> Tally:
        self.tallies.append(Tally(model, stage))
        return self.tallies[-1]

    def total(self, name: str) -> int:
        return sum(getattr(tally, name) for tally in self.tallies)

    @property
    def cost(self) -> float | None:
        costs = [tally.cost for tally in self.tallies if tally.cost is not None]
        return sum(costs) if costs else None

    @property
    def summary(self) -> str:
        calls = f"{self.total('made'):,} calls made, {self.total('reused'):,} reused"
        failed = f", {self.total('failed'):,} failed" if self.total("failed") else ""
        tokens = f"{self.total('prompt_tokens'):,} tokens in, {self.total('completion_tokens'):,} out"
        return f"{calls}{failed}; {tokens}" + ("" if self.cost is None else f"; cost {self.cost:.4f}")

    @property
    def forecast(self) -> str:
        tokens = f"about {self.total('prompt_tokens'):,} tokens in and {self.total('completion_tokens'):,} out"
        cost = "no prices are set" if self.cost is None else f"estimated cost {self.cost:.4f}"
        return f"{self.total('made'):,} calls to make and {self.total('reused'):,} cached; {tokens}; {cost}."


@dataclass
class Meter:
    model: Model
    journal: Journal
    account: Account
    tally: Tally
    failures: list[dict[str, Any]] = field(default_factory=list)
    _held: dict[str, float] = field(default_factory=dict)
    _held_total: float = 0.0

    def ask(self, ask: Generate, requests: Iterator[Request], on_reply: Callable[[], object]) -> bool:
        """Make the calls. False where the budget ran out first."""
        waiting = next(requests, None)

        def affordable() -> Iterator[Request]:
            nonlocal waiting
            while waiting is not None and self._hold(waiting):
                request, waiting = waiting, next(requests, None)
                yield request

        def record(request: Request, reply: Reply) -> None:
            self._record(request, reply)
            on_reply()

        # Calls usually cost less than was held for them, which pays for a further round.
        while waiting is not None and self._fits(waiting):
            ask(affordable(), record)
        return waiting is None

    def _ceiling(self, request: Request) -> float:
        spec = self.model.spec
        return spec.cost(request.characters / 2, request.max_tokens + spec.thinking_tokens, batched=spec.batch) or 0.0

    def _fits(self, request: Request) -> bool:
        if self.account.max_cost is None or not (ceiling := self._ceiling(request)):
            return True
        return (self.account.cost or 0) + self._held_total + ceiling <= self.account.max_cost

    def _hold(self, request: Request) -> bool:
        if not self._fits(request):
            return False
        self._held[request.key] = self._ceiling(request)
        self._held_total += self._held[request.key]
        return True

    def _record(self, request: Request, reply: Reply) -> None:
        tally = self.tally
        cost = self.model.spec.cost(reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens, reply.batched)
        if reply.outcome in NOT_STORED:
            self.failures.append({"key": request.key, "outcome": reply.outcome, "error": reply.error})
        else:
            self.journal.append(self._row(request, reply, cost))
        if reply.outcome == "error":
            tally.failed += 1
            tally.error = tally.error or reply.error
        else:
            tally.made += 1
        tally.prompt_tokens += reply.prompt_tokens
        tally.completion_tokens += reply.completion_tokens
        if cost is not None:
            tally.cost = (tally.cost or 0) + cost
        self._held_total -= self._held.pop(request.key, 0)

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
