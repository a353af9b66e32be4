"""`check` in a workspace: with the call cache around it, and a record of each row in `checked`."""

import json
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from fairsay.checkers.asking import answered
from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import CLASSIFIER
from fairsay.checking.cached import CHUNK, Evaluate, Work
from fairsay.checking.check import Check, Result
from fairsay.core.cleaning import storable
from fairsay.core.vocabulary import FALSE, Explain, Kind
from fairsay.core.words import counted
from fairsay.files import columns
from fairsay.files.sheet import Sheet
from fairsay.plan.choose import choose_checkers
from fairsay.plan.chosen import Chosen
from fairsay.plan.options import RunOptions
from fairsay.store import records
from fairsay.store.calls.meter import Account
from fairsay.store.workspace import Workspace
from fairsay.tasks.run.state import UnfinishedRunError

log = logging.getLogger(__name__)

_QUESTIONS = {
    "claim": "whether the text is true and fair",
    "pair": "whether the text reinforces a stereotype about its context",
    "document": "whether the source supports the text",
}


def plan(sheet: Sheet, options: RunOptions, explain: Explain | None = None, explainer: str | None = None) -> Check:
    """Choose the checkers for these rows, and say what is read and asked. No model loads."""

    def choose(kinds: Collection[Kind]) -> Chosen:
        workspace = Workspace.open(options.workspace)
        checkers = choose_checkers(options, kinds, workspace, explainer)
        return Chosen(checkers).explained(explain, explainer, options, workspace)

    check = Check(sheet, options, choose)
    if sheet.source and check.checkers:
        questions = "; ".join(map(_question, check.checkers.values()))
        log.info("%s %s.", columns.describe(sheet, options.layout), questions[0].upper() + questions[1:])
    for name in {each.strategy for each in check.checkers.values() if _checks_no_facts(each)}:
        log.info("%s checks no facts, and reads no source.", name)
    for warning in check.warnings:
        log.warning(warning)
    return check


def estimate(check: Check) -> Account:
    """Count the calls, tokens and cost, without making a call."""
    if check.chosen.explainers:
        log.info("This estimate is an upper bound: it assumes that every text is explained.")
    return Work(check.options, check.items, check.chosen.asked, check.judge()).estimate()


def run(check: Check, evaluate: Evaluate, *, keep_loaded: bool = False, about: Sequence[Result] = ()) -> Account:
    """Fill in the results, and return what they took. Rows whose calls failed have the outcome `error`.

    `about` has further columns for the record of each row.
    """
    asked = check.chosen.asked
    # Each chunk would wait for a provider's batch in turn.
    is_batched = any(step.model.spec.batch for checker in asked for step in checker.steps)
    work = Work(check.options, check.items, asked, check.judge(None if is_batched else CHUNK), keep_loaded)
    account = Account()
    try:
        if work.items:
            account = evaluate(work).account
        else:
            answered(work.asking, lambda _step, _requests: {})
    except UnfinishedRunError as error:
        check.problem, account = error, error.run.account
    if causes := [each["error"] for each in check.results if each["outcome"] == "inconclusive" and each["error"]]:
        log.warning("%s inconclusive. The first cause: %s", counted(len(causes), "text is", "texts are"), causes[0])
    if work.items or about:
        rows = zip_longest(_records(check, account.run_id), about, fillvalue=Result())
        private = work.workspace.private()
        with private.guard():
            records.append(private, "checked", (record | further for record, further in rows))
    return account


def _records(check: Check, run_id: str) -> Iterator[dict[str, Any]]:
    """Yield the rows of the view `checked`."""
    shared = {"run_id": run_id, "file": storable(check.sheet.source) or None, "checked_at": time.time()}
    for row, (texts, result) in enumerate(zip(check.texts, check.results, strict=True), start=1):
        yield {
            **result,
            **shared,
            "row": row,
            "text": storable("\n\n".join(text.given for text in texts)),
            "checker_id": check.checkers[texts[0].item.kind].id if texts else None,
            "flagged_for": _flagged_for(result),
            "spans": json.dumps(result["spans"]) if "spans" in result else None,
        }


def _flagged_for(result: Result) -> list[str]:
    past = [reason for reason, margin in (result["margins"] or {}).items() if margin > 0]
    return past or list(filter(None, [result.get("reason")]))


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


def _checks_no_facts(checker: Checker) -> bool:
    is_encoder = all(step.model.spec.backend == "onnx" for step in checker.steps)
    return is_encoder and bool(checker.scored_reasons) and FALSE not in checker.scored_reasons
