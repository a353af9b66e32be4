"""Items through checkers. Only the calls are kept, in `private/`; the rest is rebuilt for free."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fairsay.tasks.calls.jobs import jobs_for
from fairsay.tasks.calls.run_jobs import run_jobs
from fairsay.tasks.classify import backend
from fairsay.tasks.generate import backends
from fairsay.tasks.ingest import stage as ingest
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.steps import GENERATION, RETRIEVAL, STAGES, Step
from fairsay.tasks.method.vocabulary import Item
from fairsay.tasks.parse.stage import parse
from fairsay.tasks.retrieve import backend as search
from fairsay.tasks.run.state import Run
from fairsay.tasks.score.stage import score
from fairsay.tasks.store import database, rows
from fairsay.tasks.store.selection import Selection
from fairsay.tasks.store.workspace import PRIVATE, Workspace

CORPUS = "your text"


@dataclass(frozen=True)
class Work:
    workspace: Workspace
    checkers: list[Checker]
    selection: Selection


@contextmanager
def prepared(workspace: Workspace, items: Sequence[Item | None], checkers: Sequence[Checker]) -> Iterator[Work]:
    private = Workspace.open(workspace.root / PRIVATE)
    with private.throwaway(workspace) as own:
        numbered = (replace(item, slices={"row": str(row)}) for row, item in enumerate(items) if item)
        ingest.store(own, CORPUS, "given", numbered)
        kept_private = [replace(checker, last=_with_notes_in(private, checker.last)) for checker in checkers]
        yield Work(own, kept_private, ingest.select(own, CORPUS, None))


def run_here(run: Run, work: Work) -> None:
    """The stages without Prefect, for a few texts. The model stays loaded."""
    with run.recorded(work.checkers, [work.selection]):
        with run.continue_on_error():
            for stage in STAGES:
                load = backends.load if stage in GENERATION else search.load if stage == RETRIEVAL else backend.load
                run_jobs(work.workspace, jobs_for(work.checkers, [work.selection], stage), run.account, load)
        parse(work.workspace)
        score(work.workspace)


def verdicts(work: Work) -> Iterator[dict[str, Any]]:
    """By row, each checker's verdict under each parser."""
    stored = database.read(work.workspace.root / "verdicts")
    query = f"""
        select slices['row']::bigint as row, checker_id, parser, verdict, outcome, score,
            summary as suspicious, fact, category, explanation
        from {stored} join {database.read(work.selection.path)} using (item_id)
        order by row
    """
    with database.scratch() as db:
        yield from rows.select(db, query)


def _with_notes_in(private: Workspace, step: Step) -> Step:
    """A batch's files hold the texts too."""
    model = replace(step.model, notes=private.root / "journal" / step.model.identity)
    return replace(step, model=model, previous=step.previous and _with_notes_in(private, step.previous))
