"""A job is one step of a chain over one selection of items. Its result is one part of `steps`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairsay.checkers.checker import Checker
from fairsay.checkers.strategies.steps import Step
from fairsay.core.errors import StoppedError
from fairsay.core.hashing import code_digest, digest
from fairsay.store.database import literal, read
from fairsay.store.parts import Part
from fairsay.store.selection import Selection, corpus_group
from fairsay.store.workspace import Workspace

# Each item gets the replies of a seeded choice among the items before it, and the first those of the second.
# So a larger limit changes no pair, and labels, which alternate in this order, pair at random.
_SWAPPED = """
    with placed as (select *, row_number() over (partition by trace order by rank, item_id) - 1 as place from {})
    select item.* exclude (place) replace (
        coalesce(other.replies, []) as replies, coalesce(other.call_keys, []) as call_keys,
        other.error as error, coalesce(other.outcome, 'unparsed') as outcome
    )
    from placed as item left join placed as other on item.trace = other.trace
        and other.place = if(item.place = 0, 1, ('0x' || left(md5(item.item_id), 8))::bigint % greatest(item.place, 1))
"""


@dataclass(frozen=True)
class Job:
    """One step over one selection."""

    step: Step
    selection: Selection

    @property
    def group(self) -> str:
        """The name of its result: the step, the corpus and the selection."""
        return f"{self.step.id}-{corpus_group(self.selection.corpus)}-{self.selection.id}"

    def result(self, workspace: Workspace) -> Part:
        """Return the part that holds its partial traces."""
        if (part := workspace.current("steps", self.group)) is None:
            raise StoppedError(f"Stage {self.step.stage} of {self.selection.corpus} has no result yet.")
        return part

    def fingerprint(self, workspace: Workspace) -> str:
        """Digest what the result depends on besides the stored calls, so that a change rebuilds it."""
        earlier = self.step.previous and replace(self, step=self.step.previous).result(workspace).fingerprint
        spec = self.step.model.spec
        # A new context size gives the rows that were too long another try.
        return digest(earlier, spec.context_tokens, spec.engine, spec.finish_reasons, code_digest())

    def is_done(self, workspace: Workspace) -> bool:
        """Tell whether its result is stored, with no failed call, and up to date."""
        return workspace.has("steps", self.group, self.fingerprint(workspace))

    def partial_traces(self, workspace: Workspace) -> str:
        """Return a query for the partial traces that this job extends."""
        if self.step.previous:
            earlier = read(replace(self, step=self.step.previous).result(workspace).path)
            return _SWAPPED.format(earlier) if self.step.swaps else f"from {earlier}"
        return f"""
            select corpus, item_id, text, context, document, question, background, rank, trace,
                []::varchar[] as replies, []::varchar[] as call_keys, 'answered' as outcome,
                null::varchar as finish_reason, null::varchar as choices, null::varchar as error,
                []::varchar[] as departures
            from ({self.selection.query}), range({self.step.traces}) as traces (trace)
            where kind = {literal(self.step.kind)}
        """


def jobs_for(checkers: Iterable[Checker], selections: Iterable[Selection], stage: str) -> list[Job]:
    """List a stage's jobs, each once, however many checkers share it."""
    steps = [step for checker in checkers for step in checker.chain if step.stage == stage]
    jobs = (Job(step, selection) for selection in selections for step in steps if step.kind in selection.kinds)
    return list({job.group: job for job in jobs}.values())
