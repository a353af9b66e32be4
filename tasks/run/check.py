"""`check`: a verdict and its explanation for each of a user's texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import FairsayError
from fairsay.tasks.method.fitted_heads import CascadeHead, LogisticHead
from fairsay.tasks.method.heads import Judgement
from fairsay.tasks.method.vocabulary import Explain, Item
from fairsay.tasks.plan.choose import choose_checkers
from fairsay.tasks.plan.explain import Explainer, choose_explainer
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.run.private import Evaluate, Work, prepared
from fairsay.tasks.run.state import UnfinishedRunError
from fairsay.tasks.store.workspace import Workspace

COLUMNS = ["verdict", "outcome", "score", "suspicious", "fact", "category", "explanation"]


@dataclass(frozen=True)
class Checked:
    """The results, in the order of the rows."""

    columns: list[str]
    results: list[dict[str, Any]]
    problem: FairsayError | None  # Why some rows have the outcome `error`, or lack their explanation.

    @property
    def rows(self) -> list[list[Any]]:
        """The results as cells under `columns`."""
        return [[result[name] for name in self.columns] for result in self.results]

    @property
    def has_failed(self) -> bool:
        """Whether a problem left every row without a verdict."""
        return bool(self.problem) and not any(result["verdict"] for result in self.results)


@dataclass(frozen=True)
class Check:
    """Items, None for a row with no text, and who is to judge and explain them."""

    workspace: Workspace
    options: RunOptions
    items: Sequence[Item | None]
    checkers: list[Checker]
    explainer: Explainer | None

    @classmethod
    def plan(
        cls, items: Sequence[Item | None], options: RunOptions, explain: Explain | None, explainer: str | None
    ) -> "Check":
        """Choose the checkers for these items, and refuse what cannot be done before any model loads."""
        workspace = Workspace.open(options.workspace)
        checkers = choose_checkers(options, {item.kind for item in items if item}, workspace)
        explaining = choose_explainer(checkers, explain, explainer, options, workspace) if checkers else None
        return cls(workspace, options, items, checkers, explaining)

    @property
    def columns(self) -> list[str]:
        """The result's columns. Those about review, escalation and later explanations come with their cause."""
        columns = list(COLUMNS)
        heads = [checker.head for checker in self.checkers]
        if self.explainer or any(isinstance(head, LogisticHead | CascadeHead) for head in heads):
            columns += ["review", "reviewed"]
        if any(isinstance(head, CascadeHead) for head in heads):
            columns.append("escalated")
        if self.explainer:
            columns.append("explained_after_verdict")
        return columns

    def estimate(self) -> Account:
        """Count the calls, tokens and cost, without making a call."""
        if not any(self.items):
            return Account()
        with prepared(self.workspace, self.items, self.checkers, self.explainer) as work:
            return work.estimate()

    def run(self, evaluate: Evaluate, *, keep_loaded: bool = False) -> Checked:
        """Check the items. Rows whose calls failed keep their place, with the outcome `error`."""
        judged: dict[int, Judgement] = {}
        explained: dict[int, Judgement] = {}
        problem = None
        if any(self.items):
            with prepared(self.workspace, self.items, self.checkers, self.explainer, keep_loaded) as work:
                try:
                    evaluate(work, self.options, self.workspace)
                except UnfinishedRunError as error:
                    problem = error
                judged = _robust(work, self.checkers)
                explained = _robust(work, self.explainer.checkers) if self.explainer else {}
        columns, results = self.columns, []
        for place, item in enumerate(self.items):
            result = _result(judged.get(place, Judgement("error" if item else "empty")), explained.get(place))
            results.append({name: result.get(name) for name in columns})
        return Checked(columns, results, problem)


def _result(judgement: Judgement, second_opinion: Judgement | None) -> dict[str, Any]:
    """An explanation that came afterwards never changes the verdict. Where it disagrees, a person should look."""
    review = bool(judgement.review) or judgement.verdict is None
    why = judgement
    if second_opinion:
        why = second_opinion
        review = review or second_opinion.verdict not in (None, judgement.verdict)
    return judgement._asdict() | {
        "suspicious": why.summary,
        "fact": why.fact,
        "category": why.category,
        "explanation": why.explanation,
        "review": review,
        "explained_after_verdict": bool(second_opinion and second_opinion.explanation),
    }


def _robust(work: Work, checkers: Sequence[Checker]) -> dict[int, Judgement]:
    return {place: found["robust"] for checker in checkers for place, found in work.judgements(checker).items()}
