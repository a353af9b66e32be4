"""From a user's rows to their results: a verdict for each, with its spans and its explanation."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from fairsay.tasks.checkers.checker import Checker, by_spans
from fairsay.tasks.checkers.judgement import Judgement
from fairsay.tasks.checkers.whole_text import severity, worst_of
from fairsay.tasks.core.cleaning import storable
from fairsay.tasks.core.errors import UsageError
from fairsay.tasks.core.vocabulary import Item, Kind, Mark
from fairsay.tasks.files.columns import Text
from fairsay.tasks.files.export import COLUMNS, OPTIONAL_COLUMNS
from fairsay.tasks.files.sheet import Sheet
from fairsay.tasks.judge.chains import Ask
from fairsay.tasks.judge.judge import Span, judge
from fairsay.tasks.plan.checkers import language_model
from fairsay.tasks.plan.choose import require_kinds
from fairsay.tasks.plan.explain import Explainer
from fairsay.tasks.plan.options import RunOptions
from fairsay.tasks.strategies.background import background_of
from fairsay.tasks.strategies.steps import RETRIEVAL

log = logging.getLogger(__name__)

Row = Sequence[Text]
Result = dict[str, Any]

MISSES_BACKGROUND = "This checker reads each text alone, and does not see its question or the turns before it."
MISSES_SOURCE = "This checker reads no source, as `unsupported` is not among its reasons."
SPAN_FIELDS = ["verdict", "outcome", "score", "explanation"]


class _Part(NamedTuple):
    """A span or a whole text, with any explanation that came after its verdict."""

    text: Text
    span: Span
    second_opinion: Judgement | None = None


@dataclass(frozen=True)
class Checking:
    """The checker for each kind of item, and the strategies that explain their verdicts afterwards."""

    options: RunOptions
    checkers: dict[Kind, Checker]
    explainer: Explainer | None = None

    @property
    def asked(self) -> list[Checker]:
        """Every checker that may be asked, with those that explain split as their judges are."""
        explaining = self.explainer.checkers if self.explainer else []
        split = [by_spans(checker, self.checkers[checker.kind].unit) for checker in explaining]
        return [*self.checkers.values(), *split]

    def for_rows(self, rows: Sequence[Row]) -> "Checking":
        """Keep the checkers that these rows need, and refuse rows that none is for."""
        kinds = kinds_of(rows)
        require_kinds(kinds, self.checkers.keys())
        checkers = {kind: checker for kind, checker in self.checkers.items() if kind in kinds or not kinds}
        explaining = [each for each in self.explainer.checkers if each.kind in checkers] if self.explainer else []
        return Checking(self.options, checkers, self.explainer and replace(self.explainer, checkers=explaining))

    def unread(self, sheet: Sheet, rows: Sequence[Row]) -> list[str]:
        """Say what the rows hold that their checker does not see. A source that was asked for is refused instead."""
        blind = {kind for kind, checker in self.checkers.items() if not language_model(checker)}
        found = []
        if any(text.item.kind in blind and background_of(vars(text.item)) for row in rows for text in row):
            found.append(MISSES_BACKGROUND)
        if "document" in kinds_of(rows) and not self.checkers["document"].reads_document:
            if sheet.is_of_texts or self.options.layout.document_column:
                raise UsageError(f"{MISSES_SOURCE} Leave the document out, or add unsupported to --only.")
            found.append(MISSES_SOURCE)
        return found

    def columns(self, rows: Sequence[Row]) -> list[str]:
        """List the results' columns. An optional one is there only if a checker, an option or a chat fills it."""
        parts = [part for checker in self.checkers.values() for part in checker.walk()]
        filled = {column for part in parts for column in part.head.columns} - {"spans"}
        steps = [step for part in parts for step in part.chain]
        splits = self.options.by != "none" or any(checker.unit for checker in self.checkers.values())
        if splits or any(text.turn is not None for row in rows for text in row):
            filled.add("spans")
        if self.explainer:
            filled |= {"review", "reviewed", "explained_after_verdict"}
        if any(step.stage == RETRIEVAL for step in steps) and (self.options.collection or "spans" in filled):
            filled.add("source")
        if any(step.reads_source for step in steps):
            filled |= {"source", "source_narrowed"}
        return [*COLUMNS, *(name for name in OPTIONAL_COLUMNS if name in filled)]

    def item(self, text: Text) -> Item:
        """Return a text's item. One that is to be split stays as it was given, since offsets count its characters."""
        return replace(text.item, text=storable(text.given)) if self.checkers[text.item.kind].unit else text.item

    def results(self, rows: Sequence[Row], columns: Sequence[str], ask: Ask) -> list[Result]:
        """Judge and explain the rows. Beside `columns`, a result has `error`: why a text got no verdict, if known."""
        by_text = self._judge([text for row in rows for text in row], ask)
        explained = iter(self._explain([part for parts in by_text for part in parts], ask))
        counts = map(len, by_text)
        return [_result(list(islice(explained, sum(islice(counts, len(row))))), columns) for row in rows]

    def _judge(self, texts: Sequence[Text], ask: Ask) -> list[list[_Part]]:
        """Return what was judged of each text: its spans, or else the whole of it."""
        judgements = {
            kind: iter(judge(checker, [self.item(t) for t in texts if t.item.kind == kind and not t.problem], ask))
            for kind, checker in self.checkers.items()
        }

        def spans(text: Text) -> list[Span]:
            whole = Mark(start=0, end=len(text.given))
            if text.problem:
                outcome = Judgement("empty" if text.item.document == "" else "unparsed", error=text.problem)
                return [Span(whole, text.item, outcome)]
            judged = next(judgements[text.item.kind])
            return judged.spans or [Span(whole, text.item, judged.by_parser["robust"])]

        return [[_Part(text, span) for span in spans(text)] for text in texts]

    def _explain(self, parts: list[_Part], ask: Ask) -> list[_Part]:
        if self.explainer:
            wanted = [index for index, part in enumerate(parts) if self.explainer.takes(part.span.judgement)]
            for checker in self.explainer.checkers:
                fitting = [index for index in wanted if parts[index].span.item.kind == checker.kind]
                opinions = judge(checker, [parts[index].span.item for index in fitting], ask)
                for index, opinion in zip(fitting, opinions, strict=True):
                    parts[index] = parts[index]._replace(second_opinion=opinion.by_parser["robust"])
        return parts


def kinds_of(rows: Sequence[Row]) -> Collection[Kind]:
    """Return the kinds of item that these rows hold."""
    return {text.item.kind for row in rows for text in row}


def _result(parts: Sequence[_Part], columns: Sequence[str]) -> Result:
    """Judge a row as its worst span, which also explains it."""
    worst = max(parts, key=lambda part: severity(part.span.judgement), default=None)
    result = _fields(worst_of([part.span.judgement for part in parts]), worst.second_opinion if worst else None)
    if "spans" in columns:
        result["spans"] = list(_spans(parts, columns))
    return {name: result.get(name) for name in [*columns, "error"]}


def _spans(parts: Sequence[_Part], columns: Sequence[str]) -> Iterator[Result]:
    names = SPAN_FIELDS + [name for name in ("reason", "source") if name in columns]
    names += ["scores", "review"] if "scores" in columns else []
    for text, (place, _, judgement), second_opinion in parts:
        fields = _fields(judgement, second_opinion)
        where = {} if text.turn is None else {"turn": text.turn}
        cause = {"error": judgement.error} if judgement.error and judgement.verdict is None else {}
        words = text.given[place["start"] : place["end"]]
        yield {**where, **place, "text": words} | {name: fields[name] for name in names} | cause


def _fields(judgement: Judgement, second_opinion: Judgement | None) -> Result:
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
