-- One row per attempt at a run. Prefect's Retry and Resume make further attempts under the same `run_id`.
with latest as (
    select
        *,
        ended_at - started_at as seconds
    from stored.runs
    qualify row_number() over (partition by run_id, started_at order by ended_at desc nulls last) = 1
)

select
    run_id,
    row_number() over (partition by run_id order by started_at) as attempt,
    name,
    status,
    make_timestamp((started_at * 1e6)::bigint) as started_at,
    seconds,
    calls_made,
    calls_reused,
    calls_failed,
    cost,
    problem,
    parameters::json as parameters,
    selection,
    checker_ids,
    stages::json as stages,
    versions::json as versions
from latest
order by started_at
