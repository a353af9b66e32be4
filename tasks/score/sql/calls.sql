-- One row per reply. `request` is the JSON that was really sent, and `latency` is in seconds.
-- `reply` is as it was stored, and `traces` has today's reading of it.
select
    key,
    model,
    stage,
    request::json as request,
    reply,
    reasoning,
    outcome,
    finish_reason,
    prompt_tokens,
    cached_tokens,
    completion_tokens,
    cost,
    latency,
    batched,
    departures,
    served_by,
    identity,
    run_id,
    make_timestamp((made_at * 1e6)::bigint) as made_at
from stored.calls
