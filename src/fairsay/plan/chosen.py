"""The checkers for a user's own texts, and who explains the verdicts of one that writes no explanation."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fairsay.checkers.chains import llm_checker
from fairsay.checkers.checker import Checker, by_spans
from fairsay.checkers.judgement import Judgement
from fairsay.checkers.strategies.packs import Pack
from fairsay.checkers.strategies.steps import CLASSIFIER, FEATURES, RETRIEVAL
from fairsay.core.errors import UsageError
from fairsay.core.model import Model
from fairsay.core.vocabulary import Explain, Item, Kind
from fairsay.models.config import DEFAULT_MODEL
from fairsay.plan.checkers import find_model, language_model
from fairsay.plan.choose import DEFAULT_STRATEGIES, RETRIEVING, require_kinds
from fairsay.plan.features import QUESTIONS
from fairsay.plan.options import CheckerOptions
from fairsay.store.workspace import Workspace


@dataclass(frozen=True)
class Chosen:
    """The checker for each kind of item, and the papers' strategy that explains some of its verdicts afterwards."""

    checkers: dict[Kind, Checker]
    explainers: dict[Kind, Checker] = field(default_factory=dict)
    explain: Explain = "none"

    @property
    def asked(self) -> list[Checker]:
        """Every checker that may be asked, with those that explain split as their judges are."""
        split = [by_spans(explainer, self.checkers[kind].unit) for kind, explainer in self.explainers.items()]
        return [*self.checkers.values(), *split]

    def explains(self, item: Item, judgement: Judgement) -> bool:
        """Tell whether to explain a verdict. An escalated one, or one against a source, may be explained already."""
        if judgement.verdict is None or (judgement.explanation and (judgement.escalated or item.document)):
            return False
        return self.explain == "all" or judgement.verdict == "unacceptable"

    def of_kinds(self, kinds: Collection[Kind]) -> "Chosen":
        """Keep the checkers for these kinds of item, and refuse a kind that none is for."""
        require_kinds(kinds, self.checkers.keys())
        checkers = {kind: checker for kind, checker in self.checkers.items() if kind in kinds or not kinds}
        return Chosen(checkers, {kind: self.explainers[kind] for kind in checkers if self.explainers}, self.explain)

    def explained(
        self, which: Explain | None, model: str | None, options: CheckerOptions, workspace: Workspace
    ) -> "Chosen":
        """Add explainers. By default, a fitted checker's flagged texts are explained by its own language model."""
        leaves = [leaf for checker in self.checkers.values() for leaf in checker.leaves()]
        fitted = [leaf for leaf in leaves if leaf.chain[-1].stage == FEATURES or leaf.strategy in QUESTIONS]
        if not fitted and not any(leaf.chain[-1].stage == CLASSIFIER for leaf in leaves):
            if leaves and (which == "none" or (model and not options.reasons)):
                raise UsageError(
                    "This checker explains as it decides, so leave out --explain none and --explainer. "
                    "They are for a fitted checker, such as guard."
                )
            return self
        is_small = leaves[0].chain[-1].model.spec.backend == "onnx"  # Explaining would take away all of its speed.
        which = which or ("flagged" if model or (fitted and not is_small) else "none")
        if which == "none":
            if model and not options.reasons:
                raise UsageError("--explain none leaves nothing for the --explainer to do. Leave one out.")
            return self
        writer = None if model else next(filter(None, map(language_model, fitted)), None)
        writer = writer or find_model(model or DEFAULT_MODEL, options, workspace)
        explainers = {kind: _explaining(checker, writer) for kind, checker in self.checkers.items()}
        return replace(self, explainers=explainers, explain=which)


def _explaining(checker: Checker, writer: Model) -> Checker:
    """Choose the strategy that sees what the checker saw. `guard` may have seen passages from a collection."""
    searches = [leaf.chain[0] for leaf in checker.leaves() if leaf.scored_reasons and leaf.chain[0].stage == RETRIEVAL]
    if searches:
        return llm_checker(writer, Pack(), RETRIEVING, 1, searches[0].model)
    return llm_checker(writer, Pack(), DEFAULT_STRATEGIES[checker.kind], 1)
