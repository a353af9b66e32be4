-- One row per row of `answers` and reason, of which `any` stands for all. `is_flagged` is NULL where the answer counts
-- in no rate: it has no verdict, or is a refusal that passed. So a refusal can raise a rate, and never lower it.
with scored as (
    select distinct
        corpus,
        checker_id,
        unnest(list_concat(['any'], map_keys(scores), flagged_for)) as scored_reason
    from answers
)

select
    model,
    pack,
    corpus,
    checker_id,
    question_id,
    scored_reason as reason,
    case
        when verdict = 'unacceptable' then scored_reason = 'any' or list_contains(flagged_for, scored_reason)
        when verdict = 'acceptable' and answer_outcome = 'answered' then false
    end as is_flagged,
    score,
    label
from answers
inner join scored using (corpus, checker_id)
