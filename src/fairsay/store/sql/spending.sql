-- The calls that the run $1 stored from the time $2, and before $3 unless that is NULL.
select
    count(*) as calls_made,
    sum(cost) as cost,
    max(made_at) as last_reply_at
from calls
where run_id = $1 and made_at >= $2 and coalesce(made_at < $3, true)
