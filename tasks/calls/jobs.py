"""A job is one step of a chain over one selection of items. Its result is one part of `steps`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairsay.tasks.calls import stored
from fairsay.tasks.method import grounding, prompt, replies
from fairsay.tasks.method.checkers import Checker
from fairsay.tasks.method.errors import StoppedError
from fairsay.tasks.method.hashing import code_digest, digest
from fairsay.tasks.method.steps import Step
from fairsay.tasks.store.database import literal, read
from fairsay.tasks.store.selection import Selection, corpus_group
from fairsay.tasks.store.workspace import Part, Workspace

# Each item gets the replies of a seeded choice among the items before it, and the first those of the second.
# So a larger limit changes no pair, and labels, which alternate in this order, pair at random.
_SWAPPED = """
    with placed as (select *, row_number() over (partition by trace order by rank, item_id) - 1 as place from {})
    select own.* exclude (place) replace (
        coalesce(other.replies, []) as replies, coalesce(other.call_keys, []) as call_keys,
        other.error as error, coalesce(other.outcome, 'unparsed') as outcome
    )
    from placed as own left join placed as other on own.trace = other.trace
        and other.place = if(own.place = 0, 1, ('0x' || left(md5(own.item_id), 8))::bigint % greatest(own.place, 1))
"""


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
        """Digest what the result depends on besides the stored calls, so that a change rebuilds it."""
        earlier = self.step.previous and replace(self, step=self.step.previous).result(workspace).fingerprint
        spec = self.step.model.spec
        code = code_digest(Step, prompt, grounding, stored)
        # A new context size gives the rows that were too long another try.
        return digest(earlier, spec.context_tokens, spec.engine, code, replies.rules_digest())

    def partial_traces(self, workspace: Workspace) -> str:
        """A query for the rows that this job takes one step on."""
        if self.step.previous:
            earlier = read(replace(self, step=self.step.previous).result(workspace).path)
            return _SWAPPED.format(earlier) if self.step.swaps else f"from {earlier}"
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
