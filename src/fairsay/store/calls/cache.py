"""The call cache: which calls a set of jobs needs, which are stored, and the partial traces that they make."""

import uuid
from collections.abc import Iterable, Iterator, Sequence

from fairsay.core.vocabulary import Request
from fairsay.store import rows
from fairsay.store.calls.jobs import Job
from fairsay.store.calls.stored import WANTED, load_stored
from fairsay.store.database import Connection, copy
from fairsay.store.workspace import Workspace

_WANTED = {"job": "int", "item_id": "varchar", "trace": "bigint"} | WANTED
_UNSTORED = dict.fromkeys(["key", "outcome", "reply", "error"], "varchar")
_FOR_PROMPTS = "item_id, trace, rank, text, context, document, question, background, replies"


class CallCache:
    """Finds the calls that some jobs of one model still need, and writes the jobs' results."""

    def __init__(self, connection: Connection, workspace: Workspace, jobs: Sequence[Job]) -> None:
        self._connection = connection
        self._workspace = workspace
        self._jobs = jobs
        self._sources = [job.partial_traces(workspace) for job in jobs]
        self._fingerprints = [job.fingerprint(workspace) for job in jobs]
        rows.load(connection, "wanted", _WANTED, self._wanted())
        self._load_stored()
        connection.execute("""
            create table missing as
            select distinct on (key) * from wanted anti join (from stored where not ask_again) using (key)
        """)

    def count(self, table: str) -> int:
        """Count the distinct calls in `wanted` or `missing`."""
        return int(self._connection.sql(f"select count(distinct key) from {table}").fetchall()[0][0])

    def missing(self) -> Iterator[Request]:
        """Yield the calls to make, in the order of selection, so that a run that stops has paid for a fair sample."""
        query = " union all ".join(
            f"select job, {_FOR_PROMPTS} from ({source}) join missing using (item_id, trace) where job = {index}"
            for index, source in enumerate(self._sources)
        )
        for partial_trace in rows.select(self._connection, f"{query} order by rank, trace, job"):
            if request := self._jobs[partial_trace["job"]].step.request(partial_trace):
                yield request

    def publish(self, unstored: Iterable[rows.Row]) -> None:
        """Write each job's partial traces, from the stored calls and those that were not stored."""
        rows.load(self._connection, "unstored", _UNSTORED, unstored)
        if self.count("missing"):
            self._load_stored()
        self._connection.execute("""
            create table replies as
            select * exclude (ask_again) from stored anti join unstored using (key)
            union all by name from unstored
        """)
        failed = self._connection.sql(
            "select distinct job from wanted left join replies using (key) where coalesce(outcome, 'error') = 'error'"
        ).fetchall()
        for index, job in enumerate(self._jobs):
            # No later run matches a random fingerprint, so each one tries the failed calls again.
            fingerprint = uuid.uuid4().hex[:16] if (index,) in failed else self._fingerprints[index]
            with self._workspace.publish("steps", job.group, fingerprint) as draft:
                copy(self._connection, self._extended(index), draft)

    def unreadable(self) -> list[tuple[str, int]]:
        """List the commonest reasons why stored replies can have no verdict, each with its number of replies."""
        query = "select error, count(*) from stored where error is not null group by all order by 2 desc, 1 limit 3"
        return self._connection.sql(query).fetchall()

    def _load_stored(self) -> None:
        load_stored(self._connection, [self._workspace.call_store], self._jobs[0].step.model)

    def _wanted(self) -> Iterator[rows.Row]:
        for index, (job, source) in enumerate(zip(self._jobs, self._sources, strict=True)):
            query = f"select {_FOR_PROMPTS} from ({source}) where outcome = 'answered'"
            for partial_trace in rows.select(self._connection, query):
                if request := job.step.request(partial_trace):
                    yield {
                        "job": index,
                        "item_id": partial_trace["item_id"],
                        "trace": partial_trace["trace"],
                        "key": request.key,
                        "is_generated": request.max_tokens > 0,
                        "prefill": request.prefill,
                    }

    def _extended(self, index: int) -> str:
        return f"""
            select partial_traces.* replace (
                if(key is null, partial_traces.replies, partial_traces.replies || [call.reply]) as replies,
                if(key is null, partial_traces.call_keys, partial_traces.call_keys || [key]) as call_keys,
                case
                    when partial_traces.outcome <> 'answered' then partial_traces.outcome
                    when key is null then 'unparsed'
                    else coalesce(call.outcome, 'error')
                end as outcome,
                call.finish_reason as finish_reason,
                call.choices as choices,
                coalesce(partial_traces.error, call.error) as error,
                partial_traces.departures || coalesce(call.departures, []) as departures
            )
            from ({self._sources[index]}) as partial_traces
            left join (
                select item_id, trace, key, replies.* exclude (key)
                from wanted left join replies using (key) where job = {index}
            ) as call using (item_id, trace)
        """
