"""The checkers that are one chain of steps: a pack's strategies, the baselines, and their ablations."""

from collections.abc import Sequence
from dataclasses import replace

from fairsay.checkers.checker import Checker
from fairsay.checkers.heads.replies import EntailmentHead, LanguageModelHead, SupportHead
from fairsay.checkers.heads.scored import BaselineHead, ClassifierHead
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.prompt import with_literal
from fairsay.checkers.strategies.steps import CLASSIFIER, ENTAILMENT, GENERATION, RETRIEVAL, Step
from fairsay.core.model import Model
from fairsay.core.vocabulary import ANY_QUESTION, ENTAILED, STANCE, Ablation, NliForm

BLANK = "..."  # Some providers refuse an empty turn.


def llm_checker(model: Model, pack: Pack, name: str, traces: int, collection: Model | None = None) -> Checker:
    """Make the checker that runs one of a pack's strategies on a language model."""
    strategy = pack.strategies[name]
    temperature = strategy.temperature if traces == 1 else strategy.vote_temperature
    step = None
    if collection and strategy.retrieves:
        step = replace(_search(collection, traces), kind=strategy.items)
    for stage, prompt in zip(GENERATION, pack.prompts(name), strict=False):
        step = Step(model, stage, strategy.items, prompt, step, temperature, strategy.max_tokens, traces)
    head, exemplars = LanguageModelHead(answer=strategy.answer), tuple(pack.exemplar_texts(name))
    return Checker(model.name, name, head, step, pack=pack.name, grounded=strategy.grounded, exemplars=exemplars)


def entailment_checker(llm: Checker, nli: Model, pack: Pack, form: NliForm) -> Checker:
    """Have an NLI model judge a checker's fact, in place of the language model."""
    fact = next(step for step in llm.chain if step.stage == GENERATION[0])
    step = Step(nli, ENTAILMENT, fact.kind, pack.entailment(form), fact, traces=fact.traces)
    return replace(llm, last=step, model=fact.model.name, head=EntailmentHead(answer=form))


def stance_checker(collection: Model, nli: Model) -> Checker:
    """Make the baseline with no language model, which sets the passages found for a claim against the claim."""
    step = Step(nli, ENTAILMENT, "claim", (("premise", "{evidence}"), ("hypothesis", "{text}")), _search(collection))
    return Checker(nli.name, STANCE, EntailmentHead(answer="claim"), step)


def support_checker(nli: Model) -> Checker:
    """Make the checker that asks an NLI model whether an item's document entails its text."""
    step = Step(nli, ENTAILMENT, "document", (("source", "{document}"), ("hypothesis", "{text}")))
    return Checker(nli.name, ENTAILED, SupportHead(), step)


def baseline_checker(rule: Model, threshold: float) -> Checker:
    """Make the checker that flags a text whose score against its document, by a rule, is above the threshold."""
    step = Step(rule, CLASSIFIER, "document", (("source", "{document}"), ("text", "{text}")))
    return Checker(rule.name, rule.spec.target, BaselineHead(threshold=threshold), step)


def classifier_checker(model: Model, flagged: Sequence[str]) -> Checker:
    """Make a checker of a text classifier, given the labels that mean unacceptable."""
    head = ClassifierHead(labels=tuple(flagged), multi_label=model.spec.multi_label)
    return Checker(model.name, CLASSIFIER, head, Step(model, CLASSIFIER, "claim", (("text", "{text}"),)))


def searching(checker: Checker, collection: Model) -> Checker:
    """Have a checker that reads an item's own source read the passages that a collection has for a claim."""
    step = checker.chain[-1]
    prompt = tuple((role, template.replace("{source}", "{passages}")) for role, template in step.prompt)
    prompt = with_literal(prompt, "question", ANY_QUESTION)  # A claim's question is in its background.
    return replace(checker, last=replace(step, kind="claim", prompt=prompt, previous=_search(collection)))


def decided_by(checker: Checker, decider: Model) -> Checker:
    """Give a checker's last step to another model."""
    return replace(checker, last=replace(checker.chain[-1], model=decider), model=f"{checker.model} > {decider.name}")


def ablated(checker: Checker, ablation: Ablation) -> Checker:
    """Ask a checker's last step again, with no explanation or with another item's."""
    step = checker.chain[-1]
    if ablation == "swap":
        step = replace(step, swaps=True)
    else:
        for stage in GENERATION:
            step = replace(step, prompt=with_literal(step.prompt, f"reply_{stage}", BLANK))
    return replace(checker, last=step, strategy=f"{checker.strategy} ({ablation})", ablation_of=checker.id)


def _search(collection: Model, traces: int = 1) -> Step:
    return Step(collection, RETRIEVAL, "claim", (("query", "{text}"),), traces=traces)
