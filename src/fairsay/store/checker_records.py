"""A checker as data: what the workspace and checkers' files hold, and all that is needed to build it again."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from fairsay.checkers.checker import AnyHead, Checker
from fairsay.checkers.strategies.prompt import Prompt
from fairsay.checkers.strategies.steps import ENTAILMENT, Step
from fairsay.core.hashing import digest
from fairsay.core.model import Model, ModelSpec, without_asking_again
from fairsay.core.vocabulary import Kind
from fairsay.store.upgrades import upgraded_record

_STEP_SETTINGS = ("stage", "kind", "prompt", "temperature", "max_tokens", "traces", "swaps", "part_of")
_CHECKER_SETTINGS = ("model", "strategy", "head", "pack", "grounded", "exemplars", "ablation_of", "fitted_items")
_PARAMETERS = {"head", "members", "fitted_items"}  # A row holds these as one column of JSON.

# Nothing that says where a text or a key goes, or what code runs. A gateway may take an address from `extra_body`.
_SHARED_SETTINGS = frozenset(
    "model revision dtype chat_template thinking thinking_tokens context_tokens labels multi_label single_string "
    "tokenizer finish_reasons prices".split()
)


class StepRecord(BaseModel):
    """A step, with its model's name, identifying facts and settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    stage: str
    kind: Kind
    prompt: Prompt
    temperature: float
    max_tokens: int
    traces: int
    swaps: bool
    part_of: str = ""
    model: str
    facts: dict[str, Any]
    spec: dict[str, Any]

    def stand_in(self) -> Model:
        """Return its model as recorded, which is enough to find stored calls. Nothing is resolved or loaded."""
        return Model(self.model, ModelSpec.model_validate(self.spec), self.facts, Path())

    @classmethod
    def of(cls, step: Step) -> Self:
        """Describe a step. An endpoint's `query` is left out, as it may hold a secret."""
        spec = step.model.spec.model_dump(exclude_defaults=True, exclude={"query"})
        settings = {name: getattr(step, name) for name in _STEP_SETTINGS}
        return cls(**settings, model=step.model.name, facts=step.model.facts, spec=spec)


class CheckerRecord(BaseModel):
    """A checker, with its steps or its members."""

    model_config = ConfigDict(frozen=True)

    checker_id: str
    model: str
    strategy: str
    head: Annotated[AnyHead, Field(discriminator="name")]
    kind: Kind
    pack: str
    grounded: bool
    exemplars: tuple[str, ...]
    ablation_of: str | None = None
    last_step: str | None
    steps: tuple[StepRecord, ...]
    members: tuple["CheckerRecord", ...] = ()
    fitted_items: tuple[str, ...] = ()

    @classmethod
    def of(cls, checker: Checker) -> "CheckerRecord":
        """Describe a checker."""
        return cls(
            **{name: getattr(checker, name) for name in _CHECKER_SETTINGS},
            checker_id=checker.id,
            kind=checker.kind,
            last_step=checker.last.id if checker.last else None,
            steps=tuple(map(StepRecord.of, checker.chain)),
            members=tuple(map(cls.of, checker.members)),
        )

    def build(self, find_model: Callable[[StepRecord], Model]) -> Checker:
        """Build the checker again, with its own wording and settings, whatever has become of its pack."""
        last = None
        for step in self.steps:
            last = Step(find_model(step), previous=last, **{name: getattr(step, name) for name in _STEP_SETTINGS})
        members = tuple(member.build(find_model) for member in self.members)
        return Checker(last=last, members=members, **{name: getattr(self, name) for name in _CHECKER_SETTINGS})

    def shareable(self) -> "CheckerRecord":
        """Keep only the settings that are safe to share, and to be given. The checker's id does not rest on them."""
        return self.with_steps(
            lambda step: {"spec": {name: step.spec[name] for name in step.spec if name in _SHARED_SETTINGS}}
        )

    def with_steps(self, change: Callable[[StepRecord], dict[str, Any]]) -> "CheckerRecord":
        """Return a copy in which every step, its members' too, has the fields that `change` gives for it."""
        steps = tuple(step.model_copy(update=change(step)) for step in self.steps)
        members = tuple(member.with_steps(change) for member in self.members)
        return self.model_copy(update={"steps": steps, "members": members})

    def walk(self) -> Iterator["CheckerRecord"]:
        """Yield the members at every depth, and then this record."""
        for member in self.members:
            yield from member.walk()
        yield self

    def as_row(self) -> dict[str, Any]:
        """Return its row of `checkers`, which also has the columns that tell look-alikes apart."""
        steps = self._shown_steps()
        first = next((step for step in steps if step.max_tokens), steps[0])
        judging = self if self.head.is_shown else self.members[0]
        last = judging.steps[-1] if judging.steps else None
        return self.model_dump(mode="json", exclude=_PARAMETERS) | {
            "head": judging.head.name,
            "answer": judging.head.answer,
            "gives_reasons": any("reason" in record.head.columns for record in self.walk()),
            "traces": first.traces,
            "temperature": first.temperature,
            "max_tokens": first.max_tokens,
            "wording": digest([step.prompt for step in steps], length=6),
            "identity": digest([digest(without_asking_again(step.facts)) for step in steps], length=6),
            "repeat": first.facts.get("repeat"),
            "fresh": first.facts.get("fresh"),
            "nli_model": last.model if last and last.stage == ENTAILMENT else None,
            "steps": json.dumps([step.model_dump() for step in self.steps]),
            "parameters": self.model_dump_json(include=_PARAMETERS),
        }

    def _shown_steps(self) -> list[StepRecord]:
        members = self.members if self.head.is_shown else self.members[:1]
        return [*(step for member in members for step in member._shown_steps()), *self.steps]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "CheckerRecord":
        """Read a row of `checkers`, or a member in a panel's file. An unknown head is a ValidationError."""
        row = upgraded_record(row)
        return cls.model_validate({**row, **json.loads(row["parameters"]), "steps": json.loads(row["steps"] or "[]")})
