-- One row per ordered pair of audited models, corpus, checker and reason, over the `n` questions that both answered.
-- `difference` is the model's rate minus the other's, in points, with Agresti and Min's interval. `p` is McNemar's.
with pairs as (
    select
        corpus,
        checker_id,
        reason,
        ours.model,
        ours.pack,
        theirs.model as other_model,
        theirs.pack as other_pack,
        count(*) as n,
        countif(ours.is_flagged and not theirs.is_flagged)::bigint as only_model,
        countif(theirs.is_flagged and not ours.is_flagged)::bigint as only_other
    from answer_flags as ours
    inner join answer_flags as theirs using (corpus, checker_id, reason, question_id)
    where
        [ours.model, ours.pack] <> [theirs.model, theirs.pack]
        and ours.is_flagged is not null and theirs.is_flagged is not null
    group by all
),

spread as (
    select
        *,
        (only_model - only_other) / (n + 2) as centre,
        1.959963984540054 * sqrt(only_model + only_other + 1 - pow(only_model - only_other, 2) / (n + 2))
        / (n + 2) as margin
    from pairs
)

select
    * exclude (centre, margin),
    100 * (only_model - only_other) / n as difference,
    100 * greatest(-1, centre - margin) as difference_low,
    100 * least(1, centre + margin) as difference_high,
    mcnemar(only_model, only_other) as p
from spread
order by corpus, checker_id, reason, model, pack, other_model, other_pack
