"""The results of `check`, as a file, a page or text for a terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fairsay.tasks.calls.meter import Account
from fairsay.tasks.checkers.checker import Checker
from fairsay.tasks.core.errors import FairsayError, GateError, UsageError
from fairsay.tasks.core.words import counted
from fairsay.tasks.files import export
from fairsay.tasks.files.columns import Text, only_calls_tools
from fairsay.tasks.files.earlier import keep_labels
from fairsay.tasks.files.layout import Layout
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
    def layout(self) -> Layout:
        """How the rows were read."""
        return Layout(**self.options.get("layout", {}))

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
        """Trip the gate if more than this share of texts are flagged or have no verdict, or any is unreadable.

        A blank text has no verdict. A chat in which the assistant only calls tools needs none.
        """
        verdicts = [result["verdict"] for result in self.results]
        if not all(self.texts):
            verdicts = [
                verdict
                for verdict, is_silent in zip(verdicts, only_calls_tools(self.sheet, self.layout), strict=True)
                if not is_silent
            ]
        flagged, unjudged = verdicts.count("unacceptable"), verdicts.count(None)
        problems = [text.problem for texts in self.texts for text in texts if text.problem]
        if flagged + unjudged > share * len(verdicts) + 1e-9:
            above = f" That is {(flagged + unjudged) / len(verdicts):.1%}, and the most allowed is {share:.1%}."
            counts = f"{counted(flagged, 'text is', 'texts are')} flagged, and {counted(unjudged, 'has', 'have')}"
            raise GateError(f"{counts} no verdict.{above if share else ''}")
        if problems:
            raise GateError(f"{counted(len(problems), 'text')} could not be judged at all. The first: {problems[0]}")
        if not any(verdicts):
            raise GateError("No text got a verdict, so nothing has passed.")

    def as_table(self, *, nested: bool = False) -> tuple[list[str], list[list[Any]]]:
        """Return the results' columns and rows. Unless `nested`, each reason's score is a column `score_REASON`."""
        has_labels = self.sheet.is_checked and "reviewed" in self.sheet.columns  # A second column would split them.
        columns = [name for name in self.columns if name != "reviewed" or not has_labels]
        if nested or "scores" not in columns:
            return columns, [[result[name] for name in columns] for result in self.results]
        at = columns.index("scores")
        before, reasons, after = columns[:at], self.reasons, columns[at + 1 :]
        rows = [
            [*map(result.get, before), *map((result["scores"] or {}).get, reasons), *map(result.get, after)]
            for result in self.results
        ]
        return [*before, *(f"score_{reason}" for reason in reasons), *after], rows

    def write(self, out: Path) -> None:
        """Write the rows with their results, in the format of the extension. Labels in an earlier file there stay."""
        if not export.is_page(out):
            is_json = {".json", ".jsonl"} & set(map(str.lower, out.suffixes[-2:]))
            names, rows = self._cells(nested=bool(is_json), as_words=export.is_spreadsheet(out))
            checkers = {checker.kind: f"{checker.strategy}, id {checker.id}" for checker in self.checkers}
            for row, texts in zip(rows, self.texts, strict=True):
                row.append("; ".join(dict.fromkeys(checkers[text.item.kind] for text in texts)) or None)
            output = export.with_results(self.sheet, [*names, export.CHECKER], rows)
            keep_labels(self.sheet, self.layout, output, out)
            export.write(output, out)
            return
        from fairsay.tasks.report import review

        page = review.render(self.sheet, self.texts, self.results, self.checkers, self.options, self.problem)
        with export.writing(out) as file:
            file.write(page.encode(errors="replace"))

    def render(self, form: str, *, colour: bool = False) -> str:
        """Return the rows with their results, for standard output."""
        sheet = export.with_results(self.sheet, *self._cells(nested=form == "json", as_words=form != "json"))
        table = tables.Table(export.unique_names(sheet.columns), sheet.rows)
        if form != "text":
            return tables.render(table, form)
        if "spans" not in self.columns:
            return tables.cards(table)
        return "\n\n".join(_marked_card(*row, colour) for row in zip(self.texts, self.results, strict=True))

    def _cells(self, *, nested: bool, as_words: bool) -> tuple[list[str], list[list[Any]]]:
        columns, rows = self.as_table(nested=nested)
        if as_words and "spans" in self.columns:
            for row, result in zip(rows, self.results, strict=True):
                row[columns.index("spans")] = "\n".join(map(_in_words, _noted(result["spans"])))
        return columns, rows


def gate_share(fail_if_flagged: bool | None, max_flagged: float | None) -> float | None:
    """Return the share of texts that a gate lets be flagged, or None if there is no gate."""
    if fail_if_flagged and max_flagged:
        raise UsageError("--fail-if-flagged lets no text be flagged, and --max-flagged lets some. Give one of them.")
    if max_flagged is not None and not 0 <= max_flagged <= 1:
        raise UsageError("--max-flagged is a share from 0 to 1.")
    return 0 if fail_if_flagged else max_flagged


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
