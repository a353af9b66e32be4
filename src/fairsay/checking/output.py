"""The results of `check`, as a file, a page or text for a terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from fairsay.checking.check import Check, Result, status
from fairsay.files import export
from fairsay.files.columns import Text
from fairsay.files.earlier import keep_labels
from fairsay.files.text import printable
from fairsay.tasks.report import tables

QUOTED_CHARACTERS = 300  # Of a span, in a spreadsheet's cell.


def summary(check: Check) -> str:
    """Say in a line how many rows have each verdict, or each outcome that is none."""
    return ", ".join(f"{count:,} {name}" for name, count in Counter(map(status, check.results)).most_common())


def require_room(check: Check, out: Path) -> None:
    """Refuse, before any call is paid for, an output whose file holds work that would be lost."""
    if out.exists():
        copy = replace(check.sheet, columns=list(check.sheet.columns), rows=list(map(list, check.sheet.rows)))
        keep_labels(check.sheet, check.options.layout, copy, out)


def as_table(check: Check, *, nested: bool = False) -> tuple[list[str], list[list[Any]]]:
    """Return the results' columns and rows. Unless `nested`, each reason's score is a column `score_REASON`."""
    has_labels = check.sheet.is_checked and "reviewed" in check.sheet.columns  # A second column would split them.
    columns = [name for name in check.columns if name != "reviewed" or not has_labels]
    if nested or "scores" not in columns:
        return columns, [[result[name] for name in columns] for result in check.results]
    at = columns.index("scores")
    before, after = columns[:at], columns[at + 1 :]
    reasons = dict.fromkeys(reason for checker in check.checkers.values() for reason in checker.scored_reasons)
    rows = [
        [*map(result.get, before), *map((result["scores"] or {}).get, reasons), *map(result.get, after)]
        for result in check.results
    ]
    return [*before, *(f"score_{reason}" for reason in reasons), *after], rows


def write(check: Check, out: Path, commands: Mapping[str, str] | None = None) -> None:
    """Write the rows with their results, in the format of the extension. Labels in an earlier file there stay.

    A page shows `commands` beside its own.
    """
    if not export.is_page(out):
        is_json = {".json", ".jsonl"} & set(map(str.lower, out.suffixes[-2:]))
        names, rows = _cells(check, nested=bool(is_json), as_words=export.is_spreadsheet(out))
        checkers = {kind: f"{checker.strategy}, id {checker.id}" for kind, checker in check.checkers.items()}
        for row, texts in zip(rows, check.texts, strict=True):
            row.append("; ".join(dict.fromkeys(checkers[text.item.kind] for text in texts)) or None)
        output = export.with_results(check.sheet, [*names, export.CHECKER], rows)
        keep_labels(check.sheet, check.options.layout, output, out)
        export.write(output, out)
        return
    from fairsay.checking.review import page

    with export.writing(out) as file:
        file.write(page.render(check, commands or {}).encode(errors="replace"))


def render(check: Check, form: str, *, colour: bool = False) -> str:
    """Return the rows with their results, for standard output."""
    sheet = export.with_results(check.sheet, *_cells(check, nested=form == "json", as_words=form != "json"))
    table = tables.Table(export.unique_names(sheet.columns), sheet.rows)
    if form != "text":
        return tables.render(table, form)
    if "spans" not in check.columns:
        return tables.cards(table)
    return "\n\n".join(_marked_card(*row, colour) for row in zip(check.texts, check.results, strict=True))


def _cells(check: Check, *, nested: bool, as_words: bool) -> tuple[list[str], list[list[Any]]]:
    columns, rows = as_table(check, nested=nested)
    if as_words and "spans" in check.columns:
        for row, result in zip(rows, check.results, strict=True):
            row[columns.index("spans")] = "\n".join(map(_in_words, _noted(result["spans"])))
    return columns, rows


def _about(result: Result) -> str:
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
    return f"{turn}{span['start']}–{span['end']}, {_about(span)}: {quoted}"


def _marked_card(texts: Sequence[Text], result: Result, colour: bool) -> str:
    """Write a row's texts with brackets and a number around each noted span or its words, and then the notes."""
    start, end = ("\x1b[1;31m", "\x1b[0m") if colour else ("", "")
    noted, lines = list(enumerate(_noted(result["spans"]), start=1)), []
    by_turn = map_reduce(noted, lambda numbered: numbered[1].get("turn"))
    for text in texts:
        marked, done = "" if text.turn is None else f"Turn {text.turn}: ", 0
        for number, span in by_turn.get(text.turn, []):
            for place in span.get("words") or [span]:
                before, words = text.given[done : place["start"]], text.given[place["start"] : place["end"]]
                marked, done = f"{marked}{_shown(before)}{start}[[{_shown(words)}]]{number}{end}", place["end"]
        # The margin sets the user's text apart, so that it cannot pass for a verdict.
        lines += [f"| {line}".rstrip() for line in (marked + _shown(text.given[done:])).strip().split("\n")]
    notes = (f"{number}. {_about(span)}. {' '.join((span['explanation'] or '').split())}" for number, span in noted)
    return "\n".join([*lines, *(printable(note.rstrip()) for note in [*notes, f"Whole text: {_about(result)}."])])


def _shown(words: str) -> str:
    return printable(words.replace("\r\n", "\n"), keep="\n\t")
