-- One row per reply that was paid for in `check_runs`. Times are UTC.
select
    run_id,
    model,
    stage,
    outcome,
    prompt_tokens,
    cached_tokens,
    completion_tokens,
    cost,
    latency,
    make_timestamp((made_at * 1e6)::bigint) as made_at
from stored.private_calls
