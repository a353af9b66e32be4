"""One step of a chain: a model, a prompt, and the step before."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairsay.checkers.replies.grounding import read_grounding
from fairsay.checkers.strategies import sources
from fairsay.checkers.strategies.background import as_statement, background_of, with_background
from fairsay.checkers.strategies.prompt import Prompt, placeholders, render
from fairsay.core.folding import folded
from fairsay.core.hashing import digest
from fairsay.core.model import Model
from fairsay.core.vocabulary import Kind, Request

GENERATION = ("1", "2", "3")
ENTAILMENT = "entailment"
RETRIEVAL = "retrieval"
CLASSIFIER = "classifier"
FEATURES = "features"
ANSWER = "answer"  # A model writes the text itself. Only an audit has this stage.
STAGES = (RETRIEVAL, CLASSIFIER, FEATURES, *GENERATION, ENTAILMENT)
_READ_AS_GIVEN = (CLASSIFIER, ANSWER)  # Another maker's classifier and an audited model are measured as they are.
_JUDGED = ("text", "context", "question", "background")


@dataclass(frozen=True)
class Step:
    """One call for each item and trace."""

    model: Model
    stage: str
    kind: Kind
    prompt: Prompt
    previous: "Step | None" = None
    temperature: float = 0.0
    max_tokens: int = 0
    traces: int = 1
    swaps: bool = False  # It is given another item's replies in place of the item's own.
    part_of: str = ""  # Keeps the results of a panel's or a cascade's member apart. Its calls are shared all the same.

    @cached_property
    def id(self) -> str:
        """A hash of the chain up to here."""
        settings = (self.kind, self.prompt, self.temperature, self.max_tokens, self.traces, self.swaps)
        return digest(self.previous and self.previous.id, self.model.identity, settings, *filter(None, [self.part_of]))

    @property
    def label(self) -> str:
        """The stage and the model, for progress bars."""
        return f"{'stage ' if self.stage.isdigit() else ''}{self.stage}: {self.model.name}"

    @property
    def chain(self) -> list["Step"]:
        """The steps from the first to this one."""
        return [*self.previous.chain, self] if self.previous else [self]

    @cached_property
    def reads_source(self) -> bool:
        """Whether its prompt holds `{source}`: the item's document, narrowed if it is cited or too long."""
        return self.reads("source")

    def reads(self, *names: str) -> bool:
        """Tell whether its prompt holds any of these placeholders."""
        return any(name in names for _, template in self.prompt for name in placeholders(template))

    def request(self, partial_trace: Mapping[str, Any]) -> Request | None:
        """Build this step's call for an item, from its replies so far. None where there is nothing to ask."""
        if self.kind == "document" and not partial_trace["document"]:
            return None  # An empty source supports nothing, and a model would pass the text all the same.
        if self.stage not in _READ_AS_GIVEN:  # A model would pass the same words in other letters.
            partial_trace = {**partial_trace, **{name: folded(partial_trace[name] or "") for name in _JUDGED}}
        background = background_of(partial_trace, with_question=self.stage == FEATURES and not self.reads_source)

        def reply(stage: str) -> str:
            return str(partial_trace["replies"][[step.stage for step in self.chain].index(stage)])

        def value(name: str) -> str:
            if name.startswith("reply_"):
                return reply(name.removeprefix("reply_"))
            if name in ("passages", "evidence"):
                return passages(reply(RETRIEVAL), with_sources=name == "passages")
            if name == "source":
                text = partial_trace["text"]
                return sources.readable(sources.cited(partial_trace["document"], text), text)
            if name == "statement":
                return as_statement(partial_trace["text"], background)
            if name in ("fact", "grounding"):
                grounding = read_grounding(reply(GENERATION[0]))
                return grounding.fact if name == "fact" else grounding.premise
            return background if name == "background" else str(partial_trace[name] or "")

        messages = render(with_background(self.prompt, partial_trace["text"]) if background else self.prompt, value)
        if not self.max_tokens:  # Nothing is sampled, so traces with equal text share a call.
            return Request(self.model.identity, messages) if all(m["content"] for m in messages) else None
        prefill = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        trace = partial_trace["trace"]
        seed = trace if self.traces > 1 else None
        return Request(self.model.identity, messages, prefill, self.temperature, self.max_tokens, seed, trace)


def passages(reply: str, *, with_sources: bool = True) -> str:
    """Write the passages in a retrieval step's reply as text."""
    found = json.loads(reply)
    if with_sources:
        return "\n".join(f"[{passage['source']}] {passage['text']}" for passage in found) or "No passage matches."
    return " ".join(passage["text"] for passage in found)
