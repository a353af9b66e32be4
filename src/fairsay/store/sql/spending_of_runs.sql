-- The calls and cost of the ended attempts whose run's id starts with one of $1.
-- An attempt's `stages` also hold what its failed calls were billed, but a killed attempt has none.
with ended as (
    select distinct on (run_id, started_at) * from runs
    where ended_at is not null and list_bool_or([starts_with(run_id, wanted) for wanted in $1])
)

select
    coalesce(sum(calls_made), 0)::bigint as calls_made,
    sum(greatest(cost, list_sum(json_extract(stages, '$[*].cost')::double[]))) as cost
from ended
