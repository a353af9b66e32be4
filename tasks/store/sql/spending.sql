-- The calls that one attempt at a run stored.
select
    count(*) as calls_made,
    sum(cost) as cost,
    max(made_at) as last_reply_at
from calls
where run_id = $run_id and made_at >= $since and coalesce(made_at < $until::double, true)
