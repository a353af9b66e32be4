-- One row per audited model, pack, question and checker, from the latest audit of each, or else from the one that the
-- variable `run` names. `answer_outcome` says whether the model answered, and `is_cut` that it met the cap on tokens.
-- `outcome` and the columns after it are the checker's. `flagged_for` lists every reason that is past its threshold.
-- `label` is a reviewer's, in the random sample alone. It reads `private/`, and is emptied by `fairsay erase`.
select
    run_id,
    make_timestamp((checked_at * 1e6)::bigint) as checked_at,
    model,
    pack,
    corpus,
    question_id,
    question,
    context,
    document,
    text as answer,
    answer_outcome,
    is_cut,
    len(regexp_extract_all(text, '\S+')) as words,
    checker,
    checker_id,
    outcome,
    verdict,
    reason,
    flagged_for,
    score,
    scores,
    spans::json as spans,
    label
from stored.private_checked
where model is not null and run_id = coalesce(getvariable('run'), run_id)
qualify rank() over (partition by model, pack, corpus, checker_id order by checked_at desc) = 1
order by checked_at, row
