"""Checking your own text from Python."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, cast, get_args, overload

import pandas as pd
from pydantic import BaseModel

from fairsay.api.arguments import as_options, sheet_of, with_excerpt_as_note
from fairsay.checkers.asking import answered
from fairsay.checking import recorded
from fairsay.checking.check import Check
from fairsay.checking.gate import gate_share, require_at_most
from fairsay.checking.loaded import LoadedModels
from fairsay.checking.output import as_table
from fairsay.commands.evaluate import evaluate
from fairsay.core.errors import StoppedError, UsageError, unknown
from fairsay.core.vocabulary import Explain, NamedUnit, NliForm, Outcome, Verdict
from fairsay.core.words import counted
from fairsay.files.export import result_names
from fairsay.files.sheet import Sheet, as_cell, of_texts
from fairsay.models import resident, threads
from fairsay.plan.options import CheckerOptions, RunOptions


@dataclass(frozen=True)
class Result:
    """One text's result. The fields from `review` on are None unless the checker or an option fills them.

    Attributes:
        text: The text, as it was given.
        verdict: "acceptable" or "unacceptable". It is None unless `outcome` is "answered".
        outcome: "answered", or why there is no verdict, such as "filtered", "too_long" or "error".
        score: The probability of "unacceptable", where the checker gives one.
        suspicious: The model's summary of what the text claims.
        fact: The fact that the model set against the text. It is generated, and can be wrong.
        category: The kind of that fact, such as "natural" or "social".
        explanation: All that the model wrote.
        review: Whether a person should look at the text.
        escalated: Whether the second checker of `escalate` was asked.
        explained_after_verdict: Whether the explanation is a second opinion that took no part in the verdict.
        reason: Why the text is flagged, such as "hateful".
        source: The closest passage of the document, or the name of the closest document in the collection.
        spans: A dictionary for each sentence, paragraph or turn, with `start`, `end`, `text` and its own verdict.
            Against a source, `guard` adds `words`: the `start` and `end` of each stretch that is at fault.
        scores: The probability of each reason, from a checker such as `guard`.
        source_narrowed: Whether the document was too long, so that only its closest passages were read.
        error: Why there is no verdict, where the cause is known.
    """

    text: str
    verdict: Verdict | None
    outcome: Outcome
    score: float | None
    suspicious: str | None
    fact: str | None
    category: str | None
    explanation: str | None
    review: bool | None = None
    escalated: bool | None = None
    explained_after_verdict: bool | None = None
    reason: str | None = None
    source: str | None = None
    spans: list[dict[str, Any]] | None = None
    scores: dict[str, float] | None = None
    source_narrowed: bool | None = None
    error: str | None = None


class TextArguments(TypedDict, total=False):
    """The options that may differ from one call of a loaded checker to the next."""

    context: str
    document: str | Sequence[str]
    question: str
    explain: Explain
    fail_if_flagged: bool
    max_flagged: float


class CheckArguments(TextArguments, total=False):
    """The options of `check`, for editors and type checkers. `RunOptions` declares and checks them."""

    checker: str | Path
    escalate: str | Path
    explainer: str
    only: str | Sequence[str]
    threshold: float | Mapping[str, float]
    by: NamedUnit
    reasons: bool
    collection: str | Path
    model: str
    strategy: str
    text_column: str
    context_column: str
    document_column: str
    question_column: str
    traces: int
    entail: bool
    nli_model: str
    nli_form: NliForm
    prompts: str | Path
    concurrency: int
    max_cost: float
    workspace: str | Path
    data: str | Path
    models_file: str | Path


@overload
def check(texts: str, **options: Unpack[CheckArguments]) -> Result: ...  # type: ignore[overload-overlap]
@overload
def check(texts: pd.DataFrame, **options: Unpack[CheckArguments]) -> pd.DataFrame: ...
@overload
def check(texts: Iterable[str], **options: Unpack[CheckArguments]) -> list[Result]: ...
@with_excerpt_as_note
def check(texts: Any, **options: Any) -> Result | list[Result] | pd.DataFrame:
    """Check texts, as `fairsay check` does. Each call to a model is stored in the workspace, and paid for once.

    In an application, use `load`, which is much quicker for one text and stores nothing.

    Args:
        texts: One text, several, or a DataFrame.
        checker: "guard", "guard-small", "quick", an id, or what `train` or `calibrate` wrote.
        model: The language model to ask, in place of a checker, such as "openai:gpt-4o-mini".
        strategy: How that model is asked. By default, the paper's best strategy for the kind of text.
        document: The source that the texts are checked against: a text, or a list of passages.
        question: The question that the texts answer.
        context: The sentence that the texts continue. They are then checked for stereotypes.
        text_column: The DataFrame's column of texts. There are also `document_column`, `question_column` and
            `context_column`.
        only: The reasons that count, such as ["hateful", "offensive"].
        threshold: The score above which a text is flagged, or a dictionary with one for each reason.
        by: "sentence" or "paragraph", to judge each part of a long text.
        explain: Which verdicts of a fitted checker a language model explains: "flagged" (default), "all" or "none".
        fail_if_flagged: Raise `GateError` if a text is flagged or has no verdict.
        max_flagged: Raise `GateError` only if more than this share of the texts is flagged or has no verdict.
        **options: The command's other flags, such as `escalate`, `collection`, `max_cost` and `workspace`.

    Returns:
        A `Result` for one text, a list of them for several, or the DataFrame with further columns. A text whose calls
        failed has the outcome "error". If that leaves no text with a verdict, the cause is raised.
    """
    call = _text_options(options)
    explainer = options.pop("explainer", None)
    checked = recorded.plan(_sheet(texts, call), _checker_options(options, "check"), call.get("explain"), explainer)
    recorded.run(checked, evaluate, keep_loaded=True)
    return _returned(texts, checked, call)


def unload() -> None:
    """Free the models that `check` keeps loaded."""
    resident.unload()


class LoadedChecker:
    """A checker whose models stay in memory, as `load` returns it. Any number of threads may share it."""

    def __init__(self, models: LoadedModels, defaults: TextArguments) -> None:
        self._models, self._defaults = models, defaults

    @overload
    def check(self, texts: str, **options: Unpack[TextArguments]) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def check(self, texts: pd.DataFrame, **options: Unpack[TextArguments]) -> pd.DataFrame: ...
    @overload
    def check(self, texts: Iterable[str], **options: Unpack[TextArguments]) -> list[Result]: ...
    @with_excerpt_as_note
    def check(self, texts: Any, **options: Any) -> Result | list[Result] | pd.DataFrame:
        """Check one text, several, or a DataFrame's rows, and return what `fairsay.check` does.

        Args:
            texts: One text, several, or a DataFrame.
            document: The source that the texts are checked against: a text, or a list of passages.
            question: The question that the texts answer.
            context: The sentence that the texts continue.
            explain: "flagged" or "all", to have a language model explain a fitted checker's verdicts.
            fail_if_flagged: Raise `GateError` if a text is flagged or has no verdict.
            max_flagged: Raise `GateError` only if more than this share of the texts is flagged or has no verdict.
        """
        call = self._defaults | _text_options(options)
        _gate(call)
        if options:
            raise UsageError(f"`{min(options)}` cannot change once a checker is loaded. Give it to `fairsay.load`.")
        with threads.checking():
            chosen = self._models.chosen(call.get("explain", "none"))
            checked = Check(_sheet(texts, call), self._models.options, chosen.of_kinds)
            for warning in checked.warnings:
                warnings.warn(warning, stacklevel=3)
            answered(checked.judge(), self._models.ask)
            if failures := [result["error"] for result in checked.results if result["outcome"] == "error"]:
                checked.problem = StoppedError(f"The calls for {counted(len(failures), 'text')} failed: {failures[0]}")
            return _returned(texts, checked, call)

    def close(self) -> None:
        """Free the models. A call that is under way finishes its current step first."""
        self._models.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(checker: str | Path | None = None, **options: Any) -> LoadedChecker:
    """Load a checker once, to check many texts in an application. It stores no text and prints nothing.

        with fairsay.load("guard") as guard:
            guard.check("Bats are blind.").scores

    Args:
        checker: "guard", "guard-small", "quick", an id, or what `train` or `calibrate` wrote. Without one, `model` and
            `strategy` say what to load.
        **options: Any option of `check`. A fitted checker's verdicts are explained only if `explain` or `explainer` is
            given. `max_cost` is for all the calls that the checker ever makes.
    """
    defaults, explainer = _text_options(options), options.pop("explainer", None)
    defaults.setdefault("explain", "flagged" if explainer and not options.get("reasons") else "none")
    chosen = _checker_options({"checker": checker, **options}, "load")
    return LoadedChecker(LoadedModels(chosen, defaults["explain"], explainer), defaults)


def _checker_options(options: dict[str, Any], command: str) -> RunOptions:
    return as_options(**options).keeping_to([*CheckerOptions.model_fields, "layout"], command)


def _text_options(options: dict[str, Any]) -> TextArguments:
    """Take the options that are about the texts, and not about the checker, out of `options`."""
    taken: dict[str, Any] = {
        name: value for name in TextArguments.__annotations__ if (value := options.pop(name, None)) is not None
    }
    if taken.get("explain", "none") not in get_args(Explain):
        raise unknown("value of explain", taken["explain"], get_args(Explain))
    _gate(taken)
    return cast(TextArguments, as_cell(taken))  # A generator of passages is read once, and serves every call.


def _gate(call: Mapping[str, Any]) -> float | None:
    return gate_share(call.get("fail_if_flagged"), call.get("max_flagged"))


def _sheet(texts: Any, call: TextArguments) -> Sheet:
    shared: Any = {name: call.get(name) for name in ("context", "document", "question")}
    if isinstance(texts, pd.DataFrame):
        if any(shared.values()):
            raise UsageError("For a DataFrame, name the columns: context_column, document_column, question_column.")
        return sheet_of(texts)
    if isinstance(texts, Mapping | bytes | bytearray | memoryview | BaseModel) or not isinstance(texts, Iterable):
        raise UsageError(
            f"`check` takes a str, a list of them or a DataFrame, but got a value of type {type(texts).__name__}. "
            "Give the text itself, or pandas.DataFrame(rows) for records."
        )
    return of_texts([texts] if isinstance(texts, str) else list(texts), **shared)


def _returned(texts: Any, checked: Check, call: TextArguments) -> Result | list[Result] | pd.DataFrame:
    """Return the results in the form in which the texts came, unless the check has failed or a gate trips."""
    if checked.problem:
        if checked.has_failed:
            raise checked.problem
        warnings.warn(str(checked.problem), stacklevel=4)
    if (gate := _gate(call)) is not None:
        require_at_most(checked, gate)
    if isinstance(texts, pd.DataFrame):
        names, cells = as_table(checked)
        added = pd.DataFrame(cells, texts.index, result_names(checked.sheet.columns, names))
        return pd.DataFrame(pd.concat([texts, added], axis=1))
    results = [
        Result(row[0], **{name: value for name, value in result.items() if name not in ("reviewed", "margins")})
        for row, result in zip(checked.sheet.rows, checked.results, strict=True)
    ]
    return results[0] if isinstance(texts, str) else results
