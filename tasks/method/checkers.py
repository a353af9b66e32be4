"""A checker is a chain of steps. Chains that start alike share their first steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fairsay.tasks.method.hashing import digest
from fairsay.tasks.method.model import Model
from fairsay.tasks.method.packs import Pack
from fairsay.tasks.method.prompt import with_literal
from fairsay.tasks.method.steps import CLASSIFIER, ENTAILMENT, GENERATION, RETRIEVAL, Step
from fairsay.tasks.method.vocabulary import Ablation, NliForm

STANCE = "retrieval+stance"
BLANK = "..."  # Some providers refuse an empty turn.


@dataclass(frozen=True)
class Checker:
    last: Step
    model: str
    strategy: str
    head: str
    answer: str  # The form in which the head reads the last reply.
    pack: str
    grounded: bool = False
    exemplars: list[str] = field(default_factory=list)
    ablation_of: str | None = None

    @cached_property
    def id(self) -> str:
        names = [step.model.name for step in self.last.chain]
        return digest(self.last.id, names, self.strategy, self.head, self.answer, self.grounded, length=10)

    @property
    def explains_first(self) -> bool:
        """Whether one call explains and a later one decides."""
        return self.head == "llm" and self.last.stage != GENERATION[0]


def llm_checker(model: Model, pack: Pack, name: str, traces: int, collection: Model | None = None) -> Checker:
    strategy = pack.strategies[name]
    temperature = strategy.temperature if traces == 1 else strategy.vote_temperature
    step = replace(_search(collection, traces), kind=strategy.items) if collection and strategy.retrieves else None
    for stage, prompt in zip(GENERATION, pack.prompts(name), strict=False):
        step = Step(model, stage, strategy.items, prompt, step, temperature, strategy.max_tokens, traces)
    assert step is not None
    exemplars = pack.exemplar_texts(name)
    return Checker(step, model.name, name, "llm", strategy.answer, pack.name, strategy.grounded, exemplars)


def entailment_checker(llm: Checker, nli: Model, pack: Pack, form: NliForm) -> Checker:
    """The same fact, judged by an NLI model in place of the language model."""
    fact = next(step for step in llm.last.chain if step.stage == GENERATION[0])
    step = Step(nli, ENTAILMENT, fact.kind, pack.entailment(form), fact, traces=fact.traces)
    return replace(llm, last=step, model=fact.model.name, head=ENTAILMENT, answer=form)


def stance_checker(collection: Model, nli: Model) -> Checker:
    """The baseline with no language model: the passages found for a claim, against the claim."""
    step = Step(nli, ENTAILMENT, "claim", (("premise", "{evidence}"), ("hypothesis", "{text}")), _search(collection))
    return Checker(step, nli.name, STANCE, ENTAILMENT, "claim", "default")


def classifier_checker(model: Model, flagged: Sequence[str]) -> Checker:
    # Exclusive labels' probabilities add up. Of independent ones, the highest counts.
    answer = (" or " if model.spec.multi_label else " + ").join(flagged)
    step = Step(model, CLASSIFIER, "claim", (("text", "{text}"),))
    return Checker(step, model.name, CLASSIFIER, CLASSIFIER, answer, "default")


def decided_by(checker: Checker, decider: Model) -> Checker:
    return replace(checker, last=replace(checker.last, model=decider), model=f"{checker.model} > {decider.name}")


def ablated(checker: Checker, ablation: Ablation) -> Checker:
    """The last step again, with no explanation or with another item's."""
    prompt = checker.last.prompt
    for stage in GENERATION if ablation == "blank" else ():
        prompt = with_literal(prompt, f"reply_{stage}", BLANK)
    step = replace(checker.last, prompt=prompt, swaps=ablation == "swap")
    return replace(checker, last=step, strategy=f"{checker.strategy} ({ablation})", ablation_of=checker.id)


def _search(collection: Model, traces: int = 1) -> Step:
    return Step(collection, RETRIEVAL, "claim", (("query", "{text}"),), traces=traces)
