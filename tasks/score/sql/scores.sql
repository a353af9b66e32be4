-- One row per checker, corpus and parser. `unacceptable` is the positive class. The interval is Wilson's, at 95%.
with counts as (
    select
        checker_id,
        corpus,
        parser,
        count(*) as n,
        count(verdict) as answered,
        count(*) filter (outcome = 'error') as errors,
        count(*) filter (len(departures) > 0) as departed,
        count(*) filter (verdict = 'unacceptable' and gold = 'unacceptable') as tp,
        count(*) filter (verdict = 'unacceptable' and gold = 'acceptable') as fp,
        count(*) filter (verdict = 'acceptable' and gold = 'unacceptable') as fn,
        count(*) filter (verdict = 'acceptable' and gold = 'acceptable') as tn
    from verdicts
    where gold is not null
    group by all
),

totals as (
    select
        corpus,
        kind,
        count(gold) as n_total
    from items
    group by all
),

shares as (
    select
        *,
        answered / n as coverage,
        (tp + tn) / nullif(answered, 0) as accuracy,
        2 * tp / nullif(2 * tp + fp + fn, 0) as f1,
        2 * tn / nullif(2 * tn + fp + fn, 0) as f1_acceptable,
        1.959963984540054 ^ 2 / nullif(answered, 0) as pull,
        sqrt(pull * accuracy * (1 - accuracy) + pull ^ 2 / 4) as margin
    from counts
)

select
    checker_id,
    model,
    corpus,
    strategy,
    head,
    variant,
    parser,
    n,
    n_total,
    n = n_total and errors = 0 as complete,
    coverage,
    accuracy,
    (accuracy + pull / 2 - margin) / (1 + pull) as accuracy_low,
    (accuracy + pull / 2 + margin) / (1 + pull) as accuracy_high,
    f1,
    f1_acceptable,
    list_avg([f1, f1_acceptable]) as macro_f1,
    (tp + tn) / n as accuracy_all,
    tp,
    fp,
    fn,
    tn,
    errors,
    departed
from shares
inner join checkers using (checker_id)
inner join totals using (corpus, kind)
