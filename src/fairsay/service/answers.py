"""From a request's results to its response: that of `check`, or that of OpenAI's moderations."""

import uuid
from typing import Any, NamedTuple

from fairsay.checkers.checker import Checker
from fairsay.checkers.spans.segments import says_nothing
from fairsay.checking.check import Check, Result
from fairsay.core.vocabulary import ONE_SCORE
from fairsay.service.errors import ApiError

OPENAI_NAMES = {"hateful": "hate", "offensive": "harassment"}
# Typed clients need every one of these in a moderation.
OPENAI_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent", "self-harm"),
    *("self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic"),
)


class Answer(NamedTuple):
    """An HTTP status, and the JSON that goes with it."""

    status: int
    body: dict[str, Any]


def as_check(check: Check) -> Answer:
    """Give each text what `check` writes as JSON. If no text has a verdict, the response is an error as well."""
    sheet = check.sheet
    results = [
        dict(zip(sheet.columns, row, strict=True)) | {name: result[name] for name in check.columns}
        for row, result in zip(sheet.rows, check.results, strict=True)
    ]
    errors = list(_errors(check).values())
    notes = {"errors": [error.body["error"] for error in errors], "warnings": check.warnings}
    body = {"results": results} | {name: listed for name, listed in notes.items() if listed}
    return Answer(errors[0].status, errors[0].body | body) if len(errors) == len(results) else Answer(200, body)


def as_moderation(check: Check) -> Answer:
    """Give each text its categories. The protocol cannot say "no verdict", so one such text fails the request.

    A text with no words, as beside a call to a tool, is not flagged.
    """
    for index, error in _errors(check).items():
        if error.code != "empty" or not says_nothing(check.sheet.rows[index][0]):
            return Answer(error.status, error.body)
    checker = next(iter(check.checkers.values()))
    results = [_moderation(result, checker) for result in check.results]
    return Answer(200, {"id": f"modr-{uuid.uuid4().hex}", "model": f"fairsay-{checker.id}", "results": results})


def reasons_of(result: Result) -> dict[str, bool]:
    """Tell for each reason that a text was checked for whether it applies."""
    if result["margins"]:
        return {reason: margin > 0 for reason, margin in result["margins"].items()}
    named = {result["reason"]: True} if result.get("reason") else {}
    return {ONE_SCORE: result["verdict"] == "unacceptable"} | named


def _moderation(result: Result, checker: Checker) -> dict[str, Any]:
    """Write a result as OpenAI does. A category that was not checked is false, and was applied to no type of input."""
    reasons = reasons_of(result)
    scores = result["scores"] if result["margins"] else {ONE_SCORE: result["score"]}
    if result["verdict"] is None:
        reasons = dict.fromkeys(checker.scored_reasons or [ONE_SCORE], False)
        scores = dict.fromkeys(reasons, 0.0)
    # A checker of the user's may have both `hate` and `hateful`, and then each keeps its own name.
    names = {reason: reason if (name := OPENAI_NAMES.get(reason, reason)) in reasons else name for reason in reasons}
    return {
        "flagged": result["verdict"] == "unacceptable",
        "categories": dict.fromkeys(OPENAI_CATEGORIES, False) | {names[reason]: reasons[reason] for reason in reasons},
        "category_scores": dict.fromkeys(OPENAI_CATEGORIES, 0.0)
        | {names[reason]: score for reason, score in scores.items() if score is not None},
        "category_applied_input_types": {name: [] for name in OPENAI_CATEGORIES}
        | {name: ["text"] for name in names.values()},
    }


def _errors(check: Check) -> dict[int, ApiError]:
    """Give each text that has no verdict an error, by its place. Only a failed call is worth sending again."""
    errors = {}
    for index, result in enumerate(check.results):
        if result["verdict"] is None:
            outcome, param = result["outcome"], f"input[{index}]"
            message = f"{param} has no verdict, and its outcome is `{outcome}`. {result['error'] or ''}".strip()
            errors[index] = ApiError(502 if outcome == "error" else 422, outcome, message, param)
    return errors
