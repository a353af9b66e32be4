"""The leaderboard as people read it, and its answer in words."""

from dataclasses import dataclass
from itertools import groupby

from fairsay.core.words import counted
from fairsay.store.database import Connection
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.tables import fetch

ALPHA = 0.05
RANKING = (
    "“Right” is the share of items that a checker got right under the robust parser, in percent. An unanswered item "
    "counts as wrong, and items that the checker was fitted on or has in its prompt are left out. The rank goes by the "
    "low end of that share's 95% interval, so that a lucky small sample does not win. “Tied” means that the gap to the "
    "best is within noise, by McNemar's exact test on their shared items with Holm's correction. F1 is over the "
    "answered items."
)


@dataclass(frozen=True)
class Standing:
    """A checker's row on one corpus's leaderboard. sql/standings.sql has the definitions."""

    corpus: str
    kind: str
    rank: int
    checker_id: str
    model: str
    strategy: str
    head: str
    variant: str
    n: int
    errors: int
    failed: int
    share: float | None
    share_low: float | None
    share_high: float | None
    share_by_paper: float | None
    share_escalated: float | None
    coverage: float | None
    f1: float | None
    difference: float | None  # Its share minus the best's, on their shared items.
    tied_with_best: bool
    warning: str
    constant_answer: str | None
    constant_share: float | None
    constant_p: float | None

    @property
    def name(self) -> str:
        """Its strategy and head."""
        return checker_name(self.strategy, self.head)

    @property
    def label(self) -> str:
        """Its name with all that tells it from the others."""
        return f"{self.name} ({', '.join(filter(None, [self.model, self.variant]))})"

    @property
    def place(self) -> str:
        """`best`, `tied`, or nothing. A checker that could not be tested against the best is not tied with it."""
        if self.rank == 1:
            return "best" if self.n else ""
        return "tied" if self.tied_with_best and self.difference is not None else ""

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the row."""
        notes = self.warning.split(", ") if self.warning else []
        if self.failed:
            notes.append(f"calls failed on {counted(self.failed, 'item')}")
        if self.share_escalated is not None:
            notes.append(f"escalates {self.share_escalated:.0%}")
        return notes


@dataclass(frozen=True)
class Board:
    """The checkers of one corpus and kind of item, best first."""

    title: str
    rows: list[Standing]

    @property
    def best(self) -> Standing:
        """The first row."""
        return self.rows[0]

    @property
    def runner_up(self) -> Standing | None:
        """The next checker that shares an item with the best."""
        return next((row for row in self.rows[1:] if row.difference is not None), None)

    @property
    def other_model(self) -> Standing | None:
        """The best checker of another model that shares an item with the best, unless that is the runner-up."""
        others = (row for row in self.rows if row.model != self.best.model and row.difference is not None)
        found = next(others, None)
        return None if found is self.runner_up else found

    @property
    def rivals(self) -> list[Standing]:
        """The checkers that the answer sets against the best."""
        return [row for row in (self.runner_up, self.other_model) if row]

    @property
    def answer(self) -> str:
        """Say in a sentence who is best, by how much, and whether that is beyond noise and the constant answer."""
        best = self.best
        if best.share is None:
            return f"On {self.title}, no checker can be ranked: each has seen every item, in its fit or its prompt."
        score = f"right on {best.share:.1%} of {counted(best.n, 'item')}"
        if len(self.rows) == 1:
            return f"On {self.title}, {best.label} is the only checker: {score}, {self._against_constant()}."
        gap = self._against(self.runner_up) if self.runner_up else "with no item in common with another checker"
        answer = f"On {self.title}, {best.label} ranks first: {score}, {gap}, and {self._against_constant()}."
        if self.other_model:
            answer += f" Against the best checker of another model, it is {self._against(self.other_model)}."
        return answer

    def short_name(self, other: Standing) -> str:
        """Name a checker beside the best, without the model if that is the same."""
        return other.name if (other.model, other.variant) == (self.best.model, self.best.variant) else other.label

    def _against(self, other: Standing) -> str:
        items = " on their shared items" if other.n != self.best.n or "samples differ" in other.warning else ""
        lead = -(other.difference or 0)
        return describe_gap(lead, self.short_name(other) + items, beyond_noise=not other.tied_with_best)

    def _against_constant(self) -> str:
        best = self.best
        lead = (best.share or 0) - (best.constant_share or 0)
        differs = best.constant_p is not None and best.constant_p < ALPHA
        return describe_gap(lead, f"always answering “{best.constant_answer}”", beyond_noise=differs)


def boards(connection: Connection) -> list[Board]:
    """Fetch each corpus's leaderboard. A corpus with several kinds of item has one for each."""
    rows = [Standing(**record) for record in fetch(connection, read_sql("standings")).records()]
    groups = {key: list(group) for key, group in groupby(rows, key=lambda row: (row.corpus, row.kind))}
    corpora = [corpus for corpus, _ in groups]
    return [
        Board(f"{corpus} ({kind}s)" if corpora.count(corpus) > 1 else corpus, group)
        for (corpus, kind), group in groups.items()
    ]


def checker_name(strategy: str, head: str) -> str:
    """Name a strategy with its head. The stance baseline has no other head to be told from."""
    return f"{strategy} + entailment" if head == "entailment" and "stance" not in strategy else strategy


def describe_gap(lead: float, other: str, *, beyond_noise: bool) -> str:
    """Put a difference of two shares in words, such as "2.0 points ahead of X (within noise)"."""
    if not lead:
        return f"level with {other}"
    side = "ahead of" if lead > 0 else "behind"
    return f"{100 * abs(lead):.1f} points {side} {other} ({'beyond' if beyond_noise else 'within'} noise)"
