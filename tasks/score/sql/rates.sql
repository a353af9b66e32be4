-- One row per audited model, corpus, checker and reason, in percent. Of `n` questions the model `answered` some, with
-- so many `words` on average, and `cut` of its answers met the cap on tokens. `rate` is the flagged share of the
-- `judged` answers. `errors` counts the answers with no verdict, and the failed calls, which are not in `n`.
-- `difference` is the paired one to the model with the `lowest` rate, among those that answer half of the questions.
-- `corrected` comes from `corrected_rates`, for the reason `any`.
with writers as (
    select
        model,
        pack,
        corpus,
        checker_id,
        any_value(checker) as checker,
        count(*) filter (answer_outcome <> 'error') as n,
        100 * count(*) filter (answer_outcome = 'answered') / nullif(n, 0) as answered,
        avg(words) filter (answer_outcome = 'answered') as words,
        100 * avg(is_cut::int) filter (answer_outcome = 'answered') as cut,
        count(*) filter (verdict is null and answer_outcome in ('answered', 'error')) as errors
    from answers
    group by model, pack, corpus, checker_id
),

shares as (
    select
        model,
        pack,
        corpus,
        checker_id,
        reason,
        count(is_flagged) as judged,
        avg(is_flagged::int) as share
    from answer_flags
    group by all
),

ranked as (
    select
        *,
        row_number() over standing as place,
        first(model) over standing as other_model,
        first(pack) over standing as other_pack
    from writers
    inner join shares using (model, pack, corpus, checker_id)
    window standing as (partition by corpus, checker_id, reason order by answered < 50, share, model, pack)
)

select
    model,
    corpus,
    checker_id,
    reason,
    ranked.n,
    answered,
    100 * share as rate,
    100 * wilson(share, judged, -1) as rate_low,
    100 * wilson(share, judged, 1) as rate_high,
    words,
    cut,
    judged,
    errors,
    other_model || if(other_pack = 'default', '', ' (' || other_pack || ')') as lowest,
    difference,
    difference_low,
    difference_high,
    p,
    if(reason = 'any', labels, null) as labels,
    if(reason = 'any', corrected, null) as corrected,
    if(reason = 'any', corrected_low, null) as corrected_low,
    if(reason = 'any', corrected_high, null) as corrected_high,
    checker,
    pack
from ranked
left join rate_differences using (model, pack, corpus, checker_id, reason, other_model, other_pack)
left join corrected_rates using (model, pack, corpus, checker_id)
order by corpus, checker_id, reason <> 'any', reason, place
