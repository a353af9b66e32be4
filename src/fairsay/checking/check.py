"""A user's rows to their results: a verdict for each, with its spans and its explanation.

`check`, `load` and `serve` differ only in where `Check.judge` gets its replies.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from more_itertools import chunked

from fairsay.checkers.asking import Asking
from fairsay.checkers.heads.whole_text import marks_at, severity, worst_of
from fairsay.checkers.judge import Span, judge
from fairsay.checkers.judgement import Judgement
from fairsay.checkers.strategies import sources
from fairsay.checkers.strategies.background import background_of
from fairsay.checkers.strategies.steps import RETRIEVAL
from fairsay.core.cleaning import storable
from fairsay.core.errors import FairsayError, UsageError
from fairsay.core.vocabulary import Item, Kind, Mark
from fairsay.files import columns
from fairsay.files.columns import Text
from fairsay.files.export import COLUMNS, OPTIONAL_COLUMNS
from fairsay.files.marks import in_given_text
from fairsay.files.sheet import Sheet
from fairsay.plan.checkers import language_model
from fairsay.plan.chosen import Chosen
from fairsay.plan.options import RunOptions

Result = dict[str, Any]  # A value for each column, with `error` and `margins` beside them.

MISSES_BACKGROUND = "This checker reads each text alone, and does not see its question or the turns before it."
MISSES_SOURCE = "This checker reads no source, as `unsupported` is not among its reasons."
SPAN_FIELDS = ["verdict", "outcome", "score", "explanation"]


class _Part(NamedTuple):
    """A span or a whole text, with any explanation that came after its verdict."""

    text: Text
    span: Span
    second_opinion: Judgement | None = None


class Check:
    """A user's rows, the checkers for them, and the results that `judge` fills in.

    `choose` is given the kinds of item that the rows hold. What cannot be done is refused here, before any call.
    """

    def __init__(self, sheet: Sheet, options: RunOptions, choose: Callable[[Collection[Kind]], Chosen]) -> None:
        self.sheet, self.options = sheet, options
        self.texts = list(columns.texts(sheet, options.layout))  # Those of each row.
        self._kinds = {text.item.kind for row in self.texts for text in row}
        self.chosen = choose(self._kinds)
        self.checkers = self.chosen.checkers
        self.warnings, self.columns = self._unread(), self._columns()
        self.results: list[Result] = []
        self.problem: FairsayError | None = None  # Why some rows have the outcome `error`, or lack their explanation.

    @property
    def items(self) -> list[Item]:
        """All that there is to judge."""
        return [self._item(text) for row in self.texts for text in row if not text.problem]

    @property
    def has_failed(self) -> bool:
        """Whether a problem left every row without a verdict."""
        return bool(self.problem) and not any(result["verdict"] for result in self.results)

    def judge(self, chunk: int | None = None) -> Asking[None]:
        """Judge and explain the rows: all together, or so many at a time."""
        has_words = any(part.head.marks_words for checker in self.checkers.values() for part in checker.walk())
        for rows in chunked(self.texts, chunk):
            by_text = yield from self._judge([text for row in rows for text in row])
            explained = iter((yield from self._explain([part for parts in by_text for part in parts])))
            counts = map(len, by_text)
            for row in rows:
                parts = list(islice(explained, sum(islice(counts, len(row)))))
                self.results.append(_result(parts, self.columns, has_words))

    def _unread(self) -> list[str]:
        """Say what the rows hold that their checker does not see. A source that was asked for is refused instead."""
        blind = {kind for kind, checker in self.checkers.items() if not language_model(checker)}
        found = []
        if any(text.item.kind in blind and background_of(vars(text.item)) for row in self.texts for text in row):
            found.append(MISSES_BACKGROUND)
        if "document" in self._kinds and not self.checkers["document"].reads_document:
            if self.sheet.is_of_texts or self.options.layout.document_column:
                raise UsageError(f"{MISSES_SOURCE} Leave the document out, or add unsupported to --only.")
            found.append(MISSES_SOURCE)
        return found

    def _columns(self) -> list[str]:
        """List the results' columns. An optional one is there only if a checker, an option or a chat fills it."""
        parts = [part for checker in self.checkers.values() for part in checker.walk()]
        filled = {column for part in parts for column in part.head.columns} - {"spans"}
        steps = [step for part in parts for step in part.chain]
        splits = self.options.by != "none" or any(checker.unit for checker in self.checkers.values())
        if splits or any(text.turn is not None for row in self.texts for text in row):
            filled.add("spans")
        if self.chosen.explainers:
            filled |= {"review", "reviewed", "explained_after_verdict"}
        if any(step.stage == RETRIEVAL for step in steps) and (self.options.collection or "spans" in filled):
            filled.add("source")
        if any(step.reads_source for step in steps):
            filled |= {"source", "source_narrowed"}
        return [*COLUMNS, *(name for name in OPTIONAL_COLUMNS if name in filled)]

    def _item(self, text: Text) -> Item:
        """Return a text's item. One that is to be split stays as it was given, since offsets count its characters."""
        return replace(text.item, text=storable(text.given)) if self.checkers[text.item.kind].unit else text.item

    def _judge(self, texts: Sequence[Text]) -> Asking[list[list[_Part]]]:
        """Return what was judged of each text: its spans, or else the whole of it."""
        judgements = {}
        for kind, checker in self.checkers.items():
            items = [self._item(text) for text in texts if text.item.kind == kind and not text.problem]
            judgements[kind] = iter((yield from judge(checker, items)))

        def spans(text: Text) -> list[Span]:
            whole = Mark(start=0, end=len(text.given))
            if text.problem:
                outcome = Judgement("empty" if text.item.document == "" else "unparsed", error=text.problem)
                return [Span(whole, text.item, outcome)]
            judged = next(judgements[text.item.kind])
            return judged.spans or [Span(whole, text.item, judged.by_parser["robust"])]

        return [[_Part(text, span) for span in spans(text)] for text in texts]

    def _explain(self, parts: list[_Part]) -> Asking[list[_Part]]:
        for kind, explainer in self.chosen.explainers.items():
            wanted = [
                index
                for index, part in enumerate(parts)
                if part.span.item.kind == kind and self.chosen.explains(part.span.item, part.span.judgement)
            ]
            opinions = yield from judge(explainer, [_as_judged(parts[index].span.item) for index in wanted])
            for index, opinion in zip(wanted, opinions, strict=True):
                parts[index] = parts[index]._replace(second_opinion=opinion.by_parser["robust"])
        return parts


def _as_judged(item: Item) -> Item:
    """Give an explainer only the passages that a sentence cites, as its checker was."""
    return replace(item, document=sources.cited(item.document, item.text)) if item.document else item


def status(result: Result) -> str:
    """Return a text's or a span's verdict, or else the outcome that left it without one."""
    return str(result["verdict"] or result["outcome"])


def _result(parts: Sequence[_Part], columns: Sequence[str], has_words: bool) -> Result:
    """Judge a row as its worst span, which also explains it."""
    worst = max(parts, key=lambda part: severity(part.span.judgement), default=None)
    result = _fields(worst_of([part.span.judgement for part in parts]), worst.second_opinion if worst else None)
    if "spans" in columns:
        result["spans"] = list(_spans(parts, columns, has_words))
    return {name: result.get(name) for name in [*columns, "error", "margins"]}


def _spans(parts: Sequence[_Part], columns: Sequence[str], has_words: bool) -> Iterator[Result]:
    names = SPAN_FIELDS + [name for name in ("reason", "source") if name in columns]
    names += ["scores", "review"] if "scores" in columns else []
    for text, (place, item, judgement), second_opinion in parts:
        fields = _fields(judgement, second_opinion)
        where = {} if text.turn is None else {"turn": text.turn}
        cause = {"error": judgement.error} if judgement.error and judgement.verdict is None else {}
        given = text.given[place["start"] : place["end"]]
        span = {**where, **place, "text": given} | {name: fields[name] for name in names}
        if has_words:
            marks = in_given_text(judgement.marks or [], item.text, given)
            span["words"] = marks_at(place, judgement._replace(marks=marks))
        yield span | cause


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
