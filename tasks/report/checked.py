"""The results of `check`, as a file, a page or text for a terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.core.errors import FairsayError, GateError
from fairsay.tasks.core.words import counted
from fairsay.tasks.files import export
from fairsay.tasks.files.columns import Text
from fairsay.tasks.files.sheet import Sheet
from fairsay.tasks.files.text import printable
from fairsay.tasks.report import tables

Result = dict[str, Any]

QUOTED_CHARACTERS = 300  # Of a span, in a spreadsheet's cell.


class Piece(NamedTuple):
    """A stretch of a text. One that is flagged or has no verdict has a number, by which its note refers to it."""

    text: str
    span: Result | None = None
    number: int = 0


@dataclass(frozen=True)
class Checked:
    """A user's rows, with the texts and the result of each."""

    sheet: Sheet
    texts: list[list[Text]]
    columns: list[str]
    results: list[Result]
    problem: FairsayError | None  # Why some rows have the outcome `error`, or lack their explanation.
    account: Account
    checkers: Sequence[Checker]
    options: Mapping[str, Any] = field(default_factory=dict)  # Those given, which the page repeats in its commands.

    @property
    def reasons(self) -> list[str]:
        """The reasons that the checkers give a score for."""
        return list(dict.fromkeys(reason for checker in self.checkers for reason in checker.scored_reasons))

    @property
    def has_failed(self) -> bool:
        """Whether a problem left every row without a verdict."""
        return bool(self.problem) and not any(result["verdict"] for result in self.results)

    @property
    def counts(self) -> Counter[str]:
        """How many rows have each verdict, or each outcome that is none."""
        return Counter(map(status, self.results))

    @property
    def summary(self) -> str:
        """The counts in a line."""
        return ", ".join(f"{count:,} {name}" for name, count in self.counts.most_common())

    def require_at_most(self, share: float) -> None:
        """Trip the gate if more than this share of texts are flagged or have no verdict, or any is unreadable."""
        verdicts = [result["verdict"] for texts, result in zip(self.texts, self.results, strict=True) if texts]
        flagged, unjudged = verdicts.count("unacceptable"), verdicts.count(None)
        problems = [text.problem for texts in self.texts for text in texts if text.problem]
        if flagged + unjudged > share * len(verdicts) + 1e-9:
            above = f" That is {(flagged + unjudged) / len(verdicts):.1%}, and the most allowed is {share:.1%}."
            counts = f"{counted(flagged, 'text is', 'texts are')} flagged, and {counted(unjudged, 'has', 'have')}"
            raise GateError(f"{counts} no verdict.{above if share else ''}")
        if problems:
            raise GateError(f"{counted(len(problems), 'text')} could not be judged at all. The first: {problems[0]}")

    def as_table(self, *, nested: bool = False) -> tuple[list[str], list[list[Any]]]:
        """Return the results' columns and rows. Unless `nested`, each reason's score is a column `score_REASON`."""
        if nested or "scores" not in self.columns:
            return self.columns, [[result[name] for name in self.columns] for result in self.results]
        at = self.columns.index("scores")
        before, reasons, after = self.columns[:at], self.reasons, self.columns[at + 1 :]
        rows = [
            [*map(result.get, before), *map((result["scores"] or {}).get, reasons), *map(result.get, after)]
            for result in self.results
        ]
        return [*before, *(f"score_{reason}" for reason in reasons), *after], rows

    def write(self, out: Path) -> None:
        """Write the rows with their results, in the format of the extension."""
        if not export.is_page(out):
            is_json = {".json", ".jsonl"} & set(map(str.lower, out.suffixes[-2:]))
            export.write(self._with_results(nested=bool(is_json), as_words=export.is_spreadsheet(out)), out)
            return
        from fairsay.tasks.report import review

        page = review.render(self.sheet, self.texts, self.results, self.checkers, self.options, self.problem)
        with export.writing(out) as file:
            file.write(page.encode(errors="replace"))

    def render(self, form: str, *, colour: bool = False) -> str:
        """Return the rows with their results, for standard output."""
        sheet = self._with_results(nested=form == "json", as_words=form != "json")
        table = tables.Table(export.unique_names(sheet.columns), sheet.rows)
        if form != "text":
            return tables.render(table, form)
        if "spans" not in self.columns:
            return tables.cards(table)
        return "\n\n".join(_marked_card(*row, colour) for row in zip(self.texts, self.results, strict=True))

    def _with_results(self, *, nested: bool, as_words: bool) -> Sheet:
        columns, rows = self.as_table(nested=nested)
        if as_words and "spans" in self.columns:
            for row, result in zip(rows, self.results, strict=True):
                row[columns.index("spans")] = "\n".join(map(_in_words, _noted(result["spans"])))
        return export.with_results(self.sheet, columns, rows)


def status(result: Result) -> str:
    """Return a text's or a span's verdict, or else the outcome that left it without one."""
    return str(result["verdict"] or result["outcome"])


def about(result: Result) -> str:
    """Word a verdict with its reason, score and source."""
    score = None if result["score"] is None else f"score {result['score']:.2f}"
    source = result.get("source") and f"source {result['source']}"
    verdict = result["verdict"] or f"no verdict ({result['outcome']})"
    return ", ".join(filter(None, [verdict, result.get("reason"), score, source, result.get("review") and "review"]))


def _noted(spans: Sequence[Result]) -> list[Result]:
    return [span for span in spans if span["verdict"] != "acceptable"]


def _in_words(span: Result) -> str:
    turn = f"turn {span['turn']}, " if "turn" in span else ""
    text = " ".join(span["text"].split())
    quoted = text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}…"
    return f"{turn}{span['start']}–{span['end']}, {about(span)}: {quoted}"


def _pieces(texts: Sequence[Text], result: Result) -> list[tuple[Text, list[Piece]]]:
    """Cut each of a row's texts at the spans that get a note."""
    if "spans" not in result:
        return [(text, [Piece(text.given)]) for text in texts]
    noted: dict[int | None, list[tuple[int, Result]]] = {}
    for number, span in enumerate(_noted(result["spans"]), start=1):
        noted.setdefault(span.get("turn"), []).append((number, span))
    found = []
    for text in texts:
        pieces, done = [], 0
        for number, span in noted.get(text.turn, []):
            pieces += [Piece(text.given[done : span["start"]]), Piece(span["text"], span, number)]
            done = span["end"]
        found.append((text, [*pieces, Piece(text.given[done:])]))
    return found


def _marked_card(texts: Sequence[Text], result: Result, colour: bool) -> str:
    """Write a row's texts with brackets and a number around each noted span, and then the notes."""
    start, end = ("\x1b[1;31m", "\x1b[0m") if colour else ("", "")
    lines, notes = [], []
    for text, pieces in _pieces(texts, result):
        marked = "" if text.turn is None else f"Turn {text.turn}: "
        for piece in pieces:
            words = printable(piece.text.replace("\r\n", "\n"), keep="\n\t")
            marked += f"{start}[[{words}]]{piece.number}{end}" if piece.span else words
            if piece.span:
                explanation = " ".join((piece.span["explanation"] or "").split())
                notes.append(printable(f"{piece.number}. {about(piece.span)}. {explanation}".rstrip()))
        # The margin sets the user's text apart, so that it cannot pass for a verdict.
        lines += [f"| {line}".rstrip() for line in marked.strip().split("\n")]
    return "\n".join([*lines, *notes, printable(f"Whole text: {about(result)}.")])
