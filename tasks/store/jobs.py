"""A job is one step of a chain over one selection of items. Its result is one part of `steps`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from fairsay.tasks.method import grounding, prompt
from fairsay.tasks.method.checkers import Checker, Step
from fairsay.tasks.method.errors import StoppedError
from fairsay.tasks.method.hashing import code_digest, digest
from fairsay.tasks.store.database import literal, read
from fairsay.tasks.store.workspace import Part, Workspace


@dataclass(frozen=True)
class Selection:
    """The items of a corpus whose rank is below the limit."""

    corpus: str
    version: str
    path: Path
    kinds: frozenset[str]
    limit: int | None = None


def corpus_group(corpus: str) -> str:
    return digest(corpus, length=8)


@dataclass(frozen=True)
class Job:
    step: Step
    selection: Selection

    @property
    def group(self) -> str:
        selection = self.selection
        return f"{self.step.id}-{corpus_group(selection.corpus)}-{digest(selection.version, selection.limit, length=8)}"

    def result(self, workspace: Workspace) -> Part:
        if (part := workspace.current("steps", self.group)) is None:
            raise StoppedError(f"Stage {self.step.stage} of {self.selection.corpus} has no result yet.")
        return part

    def fingerprint(self, workspace: Workspace) -> str:
        earlier = self.step.previous and replace(self, step=self.step.previous).result(workspace).fingerprint
        spec = self.step.model.spec
        # A new context size gives the rows that were too long another try.
        return digest(earlier, spec.context_tokens, spec.engine, code_digest(Step, prompt, grounding))

    def trails(self, workspace: Workspace) -> str:
        """A query for the rows that this job takes one step on."""
        if self.step.previous:
            return f"from {read(replace(self, step=self.step.previous).result(workspace).path)}"
        return f"""
            select corpus, item_id, text, context, document, question, rank, trace,
                []::varchar[] as replies, []::varchar[] as call_keys, 'answered' as outcome,
                null::varchar as finish_reason, null::varchar as choices, null::varchar as error,
                []::varchar[] as departures
            from {read(self.selection.path)}, range({self.step.traces}) as traces (trace)
            where kind = {literal(self.step.kind)} and rank < {self.selection.limit or "'infinity'::double"}
        """


def jobs_for(checkers: Iterable[Checker], selections: Iterable[Selection], stage: str) -> list[Job]:
    """Each job once, however many checkers share it."""
    steps = [step for checker in checkers for step in checker.last.chain if step.stage == stage]
    jobs = (Job(step, selection) for selection in selections for step in steps if step.kind in selection.kinds)
    return list({job.group: job for job in jobs}.values())
