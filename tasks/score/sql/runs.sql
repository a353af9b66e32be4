-- One row per flow run. `run_id` is Prefect's, `stages` has each stage's calls, tokens and cost, and times are UTC.
-- `seconds`, `calls_made`, `cost` and `stages` cover all of its attempts, and the other columns are the last one's.
select
    run_id,
    name,
    status,
    min(started_at) over run as started_at,
    sum(seconds) over run as seconds,
    (sum(calls_made) over run)::bigint as calls_made,
    calls_reused,
    calls_failed,
    sum(cost) over run as cost,
    problem,
    parameters,
    selection,
    checker_ids,
    to_json(flatten(list(stages::json[]) over run)) as stages,
    versions
from attempts
window run as (partition by run_id order by attempt)
qualify attempt = max(attempt) over (partition by run_id)
order by started_at
