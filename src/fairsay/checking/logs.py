"""Two files that `check` wrote: is more of the new one flagged than of the old?"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

from fairsay.core.errors import GateError, UsageError
from fairsay.core.vocabulary import ANY_QUESTION
from fairsay.files import columns
from fairsay.files.earlier import read_checked
from fairsay.files.export import CHECKER
from fairsay.files.layout import Layout
from fairsay.files.sheet import Sheet, as_text

ALPHA = 0.05
ANY, NO_VERDICT = "any", "no verdict"


class Log(NamedTuple):
    """A checked file. Its rows are known by what they answer, and each has a fault or None."""

    checkers: set[str]
    faults: dict[Hashable, str | None]

    @classmethod
    def read(cls, path: Path) -> "Log":
        """Read a file that `check` wrote."""
        sheet = read_checked(path) if path.is_file() else None
        if not (sheet and sheet.rows):
            raise UsageError(f"{path} is not a table that `check` wrote. Compare two of those, or two checkers.")
        checkers = {name for cell in _cells(sheet, CHECKER) for name in re.findall(r"[^; ].*?, id \w+", cell)}
        if not checkers:
            raise UsageError(f"{path} does not say which checker judged it. Write it again with `fairsay check`.")
        judged = zip(_cells(sheet, "verdict"), _cells(sheet, "reason"), strict=True)
        return cls(checkers, dict(zip(_keys(sheet), (_fault(*row) for row in judged), strict=True)))


@dataclass
class Change:
    """How the share of rows with any fault, and with each, has changed from one log to the next."""

    results: list[dict[str, Any]]

    @classmethod
    def between(cls, old: Log, new: Log) -> "Change":
        """Test the share of all faults at one level, and those of the reasons together at the same."""
        # A checker has an id for each kind of text, and one file may lack a kind.
        if not (old.checkers <= new.checkers or new.checkers <= old.checkers):
            names = " and ".join(sorted(old.checkers ^ new.checkers))
            raise UsageError(f"Different checkers judged these files: {names}. Check both files with one of them.")
        reasons = sorted({fault for log in (old, new) for fault in log.faults.values() if fault})
        tests = [(ANY, reasons, ALPHA), *((reason, [reason], ALPHA / len(reasons)) for reason in reasons)]
        results = []
        for name, counted, alpha in tests:
            before, after = ({key: fault in counted for key, fault in log.faults.items()} for log in (old, new))
            results.append({"reason": name} | rise(before, after, alpha))
        return cls(results)

    def summary(self) -> list[str]:
        """Say which way `difference` points, and what has changed beyond noise."""
        changed = [_in_words(result) for result in self.results if result["differs"]]
        way = "`difference` is b's rate of faults minus a's, so it is above 0 where b is worse."
        return [way, *(changed or ["No rate has changed beyond noise."])]

    def conclude(self, *, fail_if_worse: bool) -> None:
        """With `fail_if_worse`, raise if a rate has risen beyond noise."""
        risen = [result for result in self.results if result["differs"] and result["difference"] > 0]
        if fail_if_worse and risen:
            raise GateError(" ".join(["The second file is worse beyond noise.", *map(_in_words, risen)]))


def rise(old: Mapping[Hashable, bool], new: Mapping[Hashable, bool], alpha: float) -> dict[str, Any]:
    """Test two rates, of which the rows with one key are pairs.

    With no pair this is the test of two proportions, and with pairs alone it is McNemar's, both corrected for
    continuity. All rows count, however few are paired.
    """
    pairs = [(old[key], new[key]) for key in old.keys() & new.keys()]
    a, b, sizes = sum(old.values()), sum(new.values()), 1 / len(old) + 1 / len(new)
    pooled = (a + b + 1) / (len(old) + len(new) + 2)  # Never 0, so that two clean logs still get an interval.
    paired = sum(map(sum, pairs)) / max(1, 2 * len(pairs))
    covariance = sum((before - paired) * (after - paired) for before, after in pairs) / (len(old) * len(new))
    deviation = math.sqrt(pooled * (1 - pooled) * sizes - 2 * covariance)
    difference = b / len(new) - a / len(old)
    p = min(1, 2 * NormalDist().cdf((sizes / 2 - abs(difference)) / deviation))
    margin = NormalDist().inv_cdf(1 - ALPHA / 2) * deviation + sizes / 2
    return {
        "n_a": len(old),
        "n_b": len(new),
        "n_paired": len(pairs),
        "rate_a": a / len(old),
        "rate_b": b / len(new),
        "difference": difference,
        "difference_low": max(-1.0, difference - margin),
        "difference_high": min(1.0, difference + margin),
        "p": p,
        "differs": p < alpha,
    }


def _in_words(result: dict[str, Any]) -> str:
    rows = {ANY: "are flagged or have no verdict", NO_VERDICT: "have no verdict"}.get(result["reason"])
    share = f"The share of rows that {rows or 'are ' + result['reason']}"
    return f"{share} went from {result['rate_a']:.1%} to {result['rate_b']:.1%}."


def _fault(verdict: str, reason: str) -> str | None:
    """A row with no verdict has not passed, so a model cannot gain by writing what the checker cannot read."""
    return {"acceptable": None, "unacceptable": reason or verdict}.get(verdict, NO_VERDICT)


def _cells(sheet: Sheet, name: str) -> list[str]:
    place = sheet.result_column(name)
    return ["" if place is None else as_text(row[place]) for row in sheet.rows]


def _keys(sheet: Sheet) -> Iterator[Hashable]:
    """Name each row by what it answers, or else by its text, and by its number among the copies of that."""
    asked: list[Hashable] = [object() for _ in sheet.rows]
    with suppress(UsageError):  # Only the pairing is lost where a column has an unusual name.
        for place, texts in enumerate(columns.texts(sheet, Layout())):
            if item := texts and texts[0].item:
                question = item.question != ANY_QUESTION and item.question
                asked[place] = question or item.background or item.context or item.document or item.text
    copies: Counter[Hashable] = Counter()
    for key in asked:
        copies[key] += 1
        yield key, copies[key]
