"""`check`: a user's rows through their checkers, with the call cache around them and a record in `checked`."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from more_itertools import chunked

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.check.cached import CHUNK, Evaluate, Judging
from fairsay.tasks.check.checking import Checking, Result, kinds_of
from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.core.cleaning import storable
from fairsay.tasks.core.vocabulary import Explain
from fairsay.tasks.files import columns
from fairsay.tasks.files.columns import Text
from fairsay.tasks.files.earlier import keep_labels
from fairsay.tasks.files.sheet import Sheet
from fairsay.tasks.judge.chains import Ask
from fairsay.tasks.plan.choose import choose_checkers
from fairsay.tasks.plan.explain import choose_explainer
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.report.checked import Checked
from fairsay.tasks.run.state import UnfinishedRunError
from fairsay.tasks.store import records
from fairsay.tasks.store.workspace import Workspace
from fairsay.tasks.strategies.steps import CLASSIFIER

log = logging.getLogger(__name__)

_QUESTIONS = {
    "claim": "whether the text is true and fair",
    "pair": "whether the text reinforces a stereotype about its context",
    "document": "whether the source supports the text",
}


@dataclass(frozen=True)
class Check:
    """A user's rows, the texts of each, and the checkers that are to judge and explain them."""

    workspace: Workspace
    sheet: Sheet
    texts: list[list[Text]]
    checking: Checking

    @classmethod
    def plan(
        cls, sheet: Sheet, options: RunOptions, explain: Explain | None = None, explainer: str | None = None
    ) -> "Check":
        """Choose the checkers for these rows, and refuse what cannot be done before any model loads."""
        texts = list(columns.texts(sheet, options.layout))
        workspace = Workspace.open(options.workspace)
        checkers = choose_checkers(options, kinds_of(texts), workspace, explainer)
        explaining = choose_explainer(checkers, explain, explainer, options, workspace) if checkers else None
        checking = Checking(options, {checker.kind: checker for checker in checkers}, explaining)
        if sheet.source and checkers:
            questions = "; ".join(map(_question, checkers))
            log.info("%s %s.", columns.describe(sheet, options.layout), questions[0].upper() + questions[1:])
        for warning in checking.unread(sheet, texts):
            log.warning(warning)
        return cls(workspace, sheet, texts, checking)

    def require_room(self, out: Path) -> None:
        """Refuse, before any call is paid for, an output whose file holds work that would be lost."""
        if out.exists():
            copy = replace(self.sheet, columns=list(self.sheet.columns), rows=list(map(list, self.sheet.rows)))
            keep_labels(self.sheet, self.checking.options.layout, copy, out)

    def estimate(self) -> Account:
        """Count the calls, tokens and cost, without making a call."""
        if self.checking.explainer:
            log.info("This estimate is an upper bound: it assumes that every text is explained.")
        return self._judging([], keep_loaded=False).estimate()

    def run(self, evaluate: Evaluate, *, keep_loaded: bool = False) -> Checked:
        """Check the rows. Those whose calls failed keep their place, with the outcome `error`."""
        results: list[Result] = []
        judging, problem, account = self._judging(results, keep_loaded), None, Account()
        if judging.items:
            try:
                account = evaluate(judging).account
            except UnfinishedRunError as error:
                problem, account = error, error.run.account
            private = self.workspace.private()
            with private.guard():
                records.append(private, "checked", self._records(results, account.run_id))
        else:
            judging.work(lambda _step, _requests: {})
        names, checkers = self.checking.columns(self.texts), list(self.checking.checkers.values())
        given = self.checking.options.model_dump(exclude_defaults=True)
        return Checked(self.sheet, self.texts, names, results, problem, account, checkers, given)

    def _judging(self, results: list[Result], keep_loaded: bool) -> Judging:
        """Describe the work, which adds to `results` when it runs."""
        checking, names = self.checking, self.checking.columns(self.texts)
        steps = [step for checker in checking.asked for leaf in checker.leaves() for step in leaf.chain]
        is_batched = any(step.model.spec.batch for step in steps)  # Each chunk would wait for the provider in turn.

        def work(ask: Ask) -> None:
            for rows in chunked(self.texts, None if is_batched else CHUNK):
                results.extend(checking.results(rows, names, ask))

        items = [checking.item(text) for row in self.texts for text in row if not text.problem]
        return Judging(self.workspace, checking.options, items, checking.asked, work, keep_loaded)

    def _records(self, results: Sequence[Result], run_id: str) -> Iterator[dict[str, Any]]:
        """Yield the rows of the view `checked`."""
        shared = {"run_id": run_id, "file": storable(self.sheet.source) or None, "checked_at": time.time()}
        for row, (texts, result) in enumerate(zip(self.texts, results, strict=True), start=1):
            yield {
                **result,
                **shared,
                "row": row,
                "text": storable("\n\n".join(text.given for text in texts)),
                "checker_id": self.checking.checkers[texts[0].item.kind].id if texts else None,
                "spans": json.dumps(result["spans"]) if "spans" in result else None,
            }


def _question(checker: Checker) -> str:
    """Say what a checker asks of each text."""
    if reasons := checker.scored_reasons:
        question = f"whether the text is {' or '.join(reasons)}"
    elif any(part.fitted_items for part in checker.walk()):
        question = "whether the text is like those that were unacceptable in its fit"
    else:
        is_ours = all(leaf.pack == "default" and leaf.strategy != CLASSIFIER for leaf in checker.leaves())
        question = _QUESTIONS[checker.kind] if is_ours else "whether the text is acceptable"
    return f"the checker {checker.strategy} asks {question}"
