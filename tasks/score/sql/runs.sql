-- One row per flow run. `run_id` is Prefect's, `stages` has each stage's calls, tokens and cost, and times are UTC.
select
    run_id,
    name,
    status,
    make_timestamp((started_at * 1e6)::bigint) as started_at,
    ended_at - started_at as seconds,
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
from stored.runs
order by started_at
