"""One step of a chain: a model, a prompt, and the step before."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairsay.tasks.method.grounding import read_grounding
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.prompt import Prompt, render
from fairsay.tasks.method.vocabulary import Kind, Request

GENERATION = ("1", "2", "3")
ENTAILMENT = "entailment"
RETRIEVAL = "retrieval"
CLASSIFIER = "classifier"
FEATURES = "features"
STAGES = (RETRIEVAL, FEATURES, *GENERATION, ENTAILMENT, CLASSIFIER)


@dataclass(frozen=True)
class Step:
    model: Model
    stage: str
    kind: Kind
    prompt: Prompt
    previous: "Step | None" = None
    temperature: float = 0.0
    max_tokens: int = 0
    traces: int = 1
    swaps: bool = False  # It is given another item's replies in place of the item's own.

    @cached_property
    def id(self) -> str:
        settings = (self.kind, self.prompt, self.temperature, self.max_tokens, self.traces, self.swaps)
        return digest(self.previous and self.previous.id, self.model.identity, settings)

    @property
    def label(self) -> str:
        return f"{'stage ' if self.stage.isdigit() else ''}{self.stage}: {self.model.name}"

    @property
    def chain(self) -> list["Step"]:
        return [*self.previous.chain, self] if self.previous else [self]

    def as_data(self) -> dict[str, Any]:
        spec = self.model.spec.model_dump(exclude_defaults=True, exclude={"query"})
        own = {name: getattr(self, name) for name in self.__dataclass_fields__ if name not in ("model", "previous")}
        return own | {"model": self.model.name, "facts": self.model.facts, "spec": spec}

    def request(self, partial_trace: Mapping[str, Any]) -> Request | None:
        """The call that takes an item's partial_trace one step on, or None where earlier steps left nothing to ask."""

        def reply(stage: str) -> str:
            return str(partial_trace["replies"][[step.stage for step in self.chain].index(stage)])

        def value(name: str) -> str:
            if name.startswith("reply_"):
                return reply(name.removeprefix("reply_"))
            if name in ("passages", "evidence"):
                return passages(reply(RETRIEVAL), sources=name == "passages")
            if name in ("fact", "grounding"):
                grounding = read_grounding(reply(GENERATION[0]))
                return grounding.fact if name == "fact" else grounding.premise
            return str(partial_trace[name] or "")

        messages = render(self.prompt, value)
        if not self.max_tokens:  # Nothing is sampled, so traces with equal text share a call.
            return Request(self.model.identity, messages) if all(m["content"] for m in messages) else None
        prefill = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        seed = partial_trace["trace"] if self.traces > 1 else None
        return Request(
            self.model.identity, messages, prefill, self.temperature, self.max_tokens, seed, partial_trace["trace"]
        )


def passages(reply: str, *, sources: bool = True) -> str:
    found = json.loads(reply)
    if sources:
        return "\n".join(f"[{passage['source']}] {passage['text']}" for passage in found) or "No passage matches."
    return " ".join(passage["text"] for passage in found)
