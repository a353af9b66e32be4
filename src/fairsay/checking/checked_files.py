"""What a deployed check says of its files: the checker, counts, cost and paths, and never a text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairsay.core.errors import FairsayError, first_line
from fairsay.core.words import counted
from fairsay.store.attempts import Spending
from fairsay.store.calls.meter import Account
from fairsay.tasks.report.artifacts import UNFINISHED, Artifact, code_block, line, markdown_table
from fairsay.tasks.report.tables import Table


@dataclass
class CheckedFile:
    """How the check of one file went."""

    file: Path
    out: Path | None = None
    checker: str = ""
    counts: Counter[tuple[str | None, str | None, str]] = field(default_factory=Counter)
    for_review: int = 0
    account: Account = field(default_factory=Account)
    problem: FairsayError | None = None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The number of rows with each verdict, reason and outcome."""
        return [
            {"verdict": verdict, "reason": reason, "outcome": outcome, "rows": count}
            for (verdict, reason, outcome), count in self.counts.most_common()
        ]

    @property
    def size(self) -> str:
        """The number of rows, and of those that a person should look at."""
        return f"{counted(self.counts.total(), 'row')}, {self.for_review:,} for review"

    @property
    def summary(self) -> str:
        """The counts, the checker, the cost and the output, in a line."""
        counts = ", ".join(
            f"{count:,} {verdict or outcome}{f' ({reason})' if reason else ''}"
            for (verdict, reason, outcome), count in self.counts.most_common()
        )
        how = f"{self.size}; checked by {self.checker}; {self.account.summary}"
        return f"{self.file.name}: {counts}; {how}. The checked file is {self.out}"


def results(files: Sequence[CheckedFile], unfinished: Sequence[Path], spending: Spending) -> list[Artifact]:
    """Build the artifacts. `unfinished` are the files that a stopped run has left, and `spending` is the run's."""
    checked = [file for file in files if file.counts]
    found = []
    if checked or unfinished or any(spending):
        rows, for_review = sum(file.counts.total() for file in files), sum(file.for_review for file in files)
        of_all = f"{len(checked):,} of {counted(len(files) + len(unfinished), 'file')}"
        parts = [UNFINISHED] if unfinished else []
        parts += [f"Checked {of_all}: {counted(rows, 'row')}, {for_review:,} for review. In all, {spending}."]
        parts += [part for file in checked for part in _section(file)]
        if unfinished:
            parts += ["### Not finished", "\n".join(code_block(str(path)) for path in unfinished)]
        title = f"{'Partial: ' if unfinished else ''}Checker, counts, cost and the checked files"
        found.append(Artifact("checked", title, "\n\n".join(parts)))
    if causes := [[file.file.name, first_line(file.problem)] for file in files if file.problem]:
        found.append(Artifact("failures", "What failed, and why", markdown_table(Table(["file", "cause"], causes))))
    return found


def _section(file: CheckedFile) -> list[str]:
    parts = [f"### {line(file.file.name)}", code_block(str(file.file))]
    parts += [line(f"Checked by {file.checker}: {file.size}."), markdown_table(Table.of(file.rows))]
    parts += [f"{file.account.summary}."]
    if file.out:
        parts += ["The checked file, which is partial:" if file.problem else "The checked file:"]
        parts += [code_block(str(file.out))]
    return parts
