"""`table`, `compare`, `figures` and `report`: reading a workspace's results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError
from fairsay.plan.options import RunOptions
from fairsay.store.database import Connection
from fairsay.store.workspace import Workspace
from fairsay.tasks.report import choices, queries
from fairsay.tasks.report.tables import Table
from fairsay.tasks.score import views

if TYPE_CHECKING:
    from fairsay.checking.logs import Change
    from fairsay.tasks.report.compare import Comparison


@dataclass(frozen=True)
class Results:
    """A workspace's results, for the checkers in `options` if it names any. `labels` gives display names."""

    options: RunOptions
    parser: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    def table(self, name: str, models: Sequence[str], run: str | None, published: bool, intervals: bool) -> Table:
        """Fetch one of the papers' tables, or any view."""
        with self._reading(published) as connection:
            table = queries.view(connection, name, models, self.parser, run)
            return choices.with_intervals(connection, name, table, self.parser) if intervals else table

    def compare(
        self, base: str, new: str, metric: str | None, false_positive_rate: float | None, corpora: Sequence[str]
    ) -> tuple[dict[str, str], "Comparison | Change"]:
        """Test whether two checkers, or two checked files, differ. Returns their descriptions too, as `a` and `b`."""
        from fairsay.checking.logs import Change, Log
        from fairsay.tasks.report.compare import compare
        from fairsay.tasks.report.measures import Metric

        if _is_table(base) or _is_table(new):
            if metric or false_positive_rate is not None or corpora or self.parser:
                raise UsageError(
                    "--metric, --false-positive-rate, --corpus and --parser are for two checkers. Leave them out."
                )
            return {"a": base, "b": new}, Change.between(Log.read(Path(base)), Log.read(Path(new)))
        chosen = Metric(metric or "accuracy", false_positive_rate)
        with self._reading(needs_results=True) as connection:
            sides = {"a": self._find(connection, base), "b": self._find(connection, new)}
            a, b = ([checker["checker_id"] for checker in side] for side in sides.values())
            comparison = compare(connection, a, b, self.parser, chosen, corpora)
        return {name: queries.describe(side) for name, side in sides.items()}, comparison

    def report(self, out: Path) -> Path:
        """Write the report, and return its path."""
        from fairsay.tasks.report import html

        if out.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"The report is HTML, so {out} should end in .html.")
        with self._reading(needs_results=True) as connection:
            return _write(out, html.render(connection, self.parser or "paper").encode())

    def figures(self, folder: Path, form: str) -> list[Path]:
        """Write the figures, and return their paths."""
        from fairsay.tasks.report.figures import draw_all

        with self._reading(needs_results=True) as connection:
            paths = [_write(folder / f"{drawn.name}.{form}", drawn.as_bytes(form)) for drawn in draw_all(connection)]
        if not paths:
            raise UsageError("There is nothing to draw yet. Run a corpus other than the sample.")
        return paths

    @contextmanager
    def _reading(self, published: bool = False, needs_results: bool = False) -> Iterator[Connection]:
        workspace = Workspace.open(self.options.workspace, create=False)
        with views.reading(workspace, parser=self.parser, published="yes" if published else None) as connection:
            if needs_results and not connection.sql("from verdicts limit 1").fetchall():
                raise UsageError("This workspace has no results yet. Start with `fairsay run`.")
            if self.options.checkers or self.labels:
                ids = {
                    name: [checker["checker_id"] for checker in self._find(connection, name)]
                    for name in [*self.options.checkers, *self.labels]
                }
                shown = [checker_id for name in self.options.checkers for checker_id in ids[name]]
                labels = {checker_id: label for name, label in self.labels.items() for checker_id in ids[name]}
                choices.show_only(connection, shown, labels)
            yield connection

    def _find(self, connection: Connection, name: str) -> list[dict[str, Any]]:
        """Find the checkers that a name stands for. A fitted head's file has one for each kind of item."""
        from fairsay.plan.named import stored_ids  # It would slow the start of every table.

        workspace = Workspace.open(self.options.workspace, create=False)
        return [queries.find_checker(connection, given) for given in stored_ids(name, self.options, workspace)]


def _is_table(name: str) -> bool:
    """Tell a checked file from a checker's file. As JSON, the first is a list and the second an object."""
    from fairsay.files.export import has_format

    path = Path(name)
    if not (path.is_file() and has_format(path)):
        return False
    with path.open("rb") as file:
        return path.suffix.lower() != ".json" or file.read(1) == b"["


def _write(path: Path, content: bytes) -> Path:
    try:
        with atomically(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return path
