-- One row per attempt at the run $1 whose end is not on record, with the start of the attempt after it.
with attempts as (
    select * from runs
    where run_id = $1
    qualify row_number() over (partition by started_at order by ended_at desc nulls last) = 1
)

select
    *,
    lead(started_at) over (order by started_at) as next_started_at
from attempts
qualify ended_at is null
