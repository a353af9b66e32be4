-- One row per run on your own text: `check`, `audit`, `calibrate`, `train`, or the test of drift. Times are UTC.
with latest as (
    select * from stored.private_runs
    qualify row_number() over (partition by run_id, started_at order by ended_at desc nulls last) = 1
)

select
    run_id,
    arg_max(status, started_at) as status,
    make_timestamp((min(started_at) * 1e6)::bigint) as started_at,
    sum(ended_at - started_at) as seconds,
    sum(calls_made)::bigint as calls_made,
    sum(calls_reused)::bigint as calls_reused,
    sum(cost) as cost,
    arg_max_null(problem, started_at) as problem,
    list_sort(list_distinct(flatten(list(checker_ids)))) as checker_ids
from latest
group by run_id
order by started_at
