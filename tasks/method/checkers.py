"""A checker is a chain of steps. Chains that start alike share their first steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fairsay.tasks.method.grounding import read_grounding
from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.packs import Pack
from fairsay.tasks.method.prompt import Prompt, render
from fairsay.tasks.method.vocabulary import Kind, NliForm, Request

GENERATION = ("1", "2", "3")
ENTAILMENT = "entailment"
STAGES = (*GENERATION, ENTAILMENT)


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

    @cached_property
    def id(self) -> str:
        settings = (self.kind, self.prompt, self.temperature, self.max_tokens, self.traces)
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

    def request(self, trail: Mapping[str, Any]) -> Request | None:
        """The call that takes an item's trail one step on, or None where earlier steps left nothing to ask."""

        def value(name: str) -> str:
            if name.startswith("reply_"):
                return str(trail["replies"][int(name.removeprefix("reply_")) - 1])
            if name in ("fact", "grounding"):
                grounding = read_grounding(trail["replies"][0])
                return grounding.fact if name == "fact" else grounding.premise
            return str(trail[name] or "")

        messages = render(self.prompt, value)
        if not self.max_tokens:  # A classifier: nothing is sampled, so traces with equal text share a call.
            return Request(self.model.identity, messages) if all(m["content"] for m in messages) else None
        prefill = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        seed = trail["trace"] if self.traces > 1 else None
        return Request(self.model.identity, messages, prefill, self.temperature, self.max_tokens, seed, trail["trace"])


@dataclass(frozen=True)
class Checker:
    last: Step
    model: str
    strategy: str
    head: str
    answer: str
    pack: str
    grounded: bool = False
    exemplars: list[str] = field(default_factory=list)

    @cached_property
    def id(self) -> str:
        names = [step.model.name for step in self.last.chain]
        return digest(self.last.id, names, self.strategy, self.head, self.answer, self.grounded, length=10)


def llm_checker(model: Model, pack: Pack, name: str, traces: int) -> Checker:
    strategy = pack.strategies[name]
    temperature = strategy.temperature if traces == 1 else strategy.vote_temperature
    step = None
    for number, prompt in enumerate(pack.prompts(name), start=1):
        step = Step(model, str(number), strategy.items, prompt, step, temperature, strategy.max_tokens, traces)
    assert step is not None
    return Checker(
        step, model.name, name, "llm", strategy.answer, pack.name, strategy.grounded, pack.exemplar_texts(name)
    )


def entailment_checker(llm: Checker, nli: Model, pack: Pack, form: NliForm) -> Checker:
    """The same fact, judged by an NLI model in place of the language model."""
    fact = llm.last.chain[0]
    step = Step(nli, ENTAILMENT, fact.kind, pack.entailment(form), fact, traces=fact.traces)
    return Checker(step, llm.model, llm.strategy, ENTAILMENT, form, llm.pack, True, llm.exemplars)
