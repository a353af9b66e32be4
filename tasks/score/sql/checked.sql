-- One row per row that `check` judged, each time that it did. `row` counts a file's rows from 1, under its header.
-- `scores` has the score of each reason. Like the other views of `check`, it reads `private/`, counts in no score, and
-- is emptied by `fairsay erase`.
select
    run_id,
    make_timestamp((checked_at * 1e6)::bigint) as checked_at,
    file,
    row,
    text,
    checker_id,
    verdict,
    outcome,
    score,
    reason,
    review,
    explanation,
    spans::json as spans,
    scores
from stored.private_checked
where model is null
-- After Retry or Resume, a run checks its finished files again.
qualify rank() over (partition by run_id, file order by checked_at desc) = 1
order by checked_at, row
