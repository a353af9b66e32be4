"""Span labels: the stretches of a text that are at fault."""

import re
from typing import Any

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import WORD, Mark
from fairsay.files.notation import parsed
from fairsay.files.sheet import as_text

# A line of the `spans` that `check` writes for a spreadsheet.
_IN_WORDS = re.compile(r"(?:turn (\d+), )?(\d+)–(\d+), (?:(unacceptable)|no verdict)")
_FORM = 'the spans are not a list such as [{"start": 0, "end": 12}] or [[0, 12]].'


def read_marks(cell: Any, given: str | None = None, turn: int | None = None) -> list[Mark] | None:
    """Return a cell's marks in order, or None if it does not say whether the text has any.

    With `given`, the text as it stands in the file, the offsets are checked against it. Of the spans that `check`
    wrote, only the unacceptable ones are marks, and in a chat only those of `turn`. The caller names the line.
    """
    if not as_text(cell).strip():
        return None
    spans = [span for span in _spans(cell) if turn is None or span.get("turn") in (None, turn)]
    verdicts = [span.get("verdict", "unacceptable") for span in spans]
    if any(verdict not in ("acceptable", "unacceptable", None) for verdict in verdicts):
        raise UsageError("a span's verdict is neither acceptable nor unacceptable.")
    places = {_place(span, given) for span, verdict in zip(spans, verdicts, strict=True) if verdict == "unacceptable"}
    return [Mark(start=start, end=end) for start, end in sorted(places)] if places or None not in verdicts else None


def in_cleaned_text(marks: list[Mark], given: str) -> list[Mark]:
    """Move marks from a text as it was given to the same characters of `clean(given)`."""
    cleaned = clean(given)

    def moved(offset: int) -> int:
        # The full stop keeps the white space before the offset from being trimmed.
        return offset if cleaned == given else min(len(clean(f"{given[:offset]}.")) - 1, len(cleaned))

    found = [Mark(start=moved(mark["start"]), end=moved(mark["end"])) for mark in marks]
    if any(mark["start"] >= mark["end"] for mark in found):
        raise UsageError("a span covers only white space around the text. Correct its offsets.")
    return found


def in_given_text(marks: list[Mark], cleaned: str, given: str) -> list[Mark]:
    """Move marks of whole words from a cleaned text to the same words as they were given."""
    if not marks:
        return []
    pairs = list(zip(WORD.finditer(cleaned), re.finditer(r"[^\s\ufeff]\S*", given), strict=False))
    starts = {one.start(): other.start() for one, other in pairs}
    ends = {one.end(): other.end() for one, other in pairs}
    return [Mark(start=starts.get(mark["start"], 0), end=ends.get(mark["end"], len(given))) for mark in marks]


def _spans(cell: Any) -> list[dict[str, Any]]:
    value = parsed(cell)
    if isinstance(value, str):
        lines = [found for line in value.strip().splitlines() if (found := _IN_WORDS.match(line))]
        if len(lines) < len(value.strip().splitlines()):
            raise UsageError(_FORM)
        return [
            {"turn": line[1] and int(line[1]), "start": line[2], "end": line[3], "verdict": line[4]} for line in lines
        ]
    spans = value if isinstance(value, list) else [value]
    # A third member of a list is the span's label.
    if not all(isinstance(span, dict) or (isinstance(span, list) and len(span) in (2, 3)) for span in spans):
        raise UsageError(_FORM)
    return [span if isinstance(span, dict) else {"start": span[0], "end": span[1]} for span in spans]


def _place(span: dict[str, Any], given: str | None) -> tuple[int, int]:
    offsets = [as_text(span.get(key, span.get(f"{key}_offset"))).strip() for key in ("start", "end")]
    if not all(re.fullmatch(r"-?\d{1,12}", offset) for offset in offsets):
        raise UsageError(_FORM)
    start, end = map(int, offsets)
    advice = "Offsets count characters from 0, and `end` is the first one after the span."
    if not 0 <= start < end:
        raise UsageError(f"the span from {start} to {end} is empty or starts before the text. {advice}")
    if given is not None and end > len(given):
        raise UsageError(f"a span ends at {end}, but the text has {len(given)} characters. {advice}")
    if given is not None and isinstance(span.get("text"), str) and clean(span["text"]) != clean(given[start:end]):
        raise UsageError(f"the span from {start} to {end} quotes other words than the text has there. {advice}")
    return start, end
