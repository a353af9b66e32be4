-- `scores` without its measures of ranking. One row per checker, corpus and parser.
with clusters as (
    select
        checker_id,
        corpus,
        parser,
        nullif(cluster, item_id) is null as alone,  -- Clusters of one item are summed at once, which saves a third.
        count(*) as n,
        count(*) filter (outcome = 'error') as errors,
        count(verdict) as answered,
        count(*) filter (verdict = gold) as hits,
        count(*) filter (verdict = 'unacceptable' and gold = 'unacceptable') as tp,
        count(*) filter (verdict = 'unacceptable' and gold = 'acceptable') as fp,
        tp + answered - hits as involved
    from verdicts
    where gold is not null
    group by checker_id, corpus, parser, nullif(cluster, item_id)
),

-- F1 is 2j / (1 + j) for the share j = tp / (tp + fp + fn), so j's interval gives F1's.
counts as (
    select
        checker_id,
        corpus,
        parser,
        sum(n)::bigint as n,
        sum(errors)::bigint as errors,
        sum(tp)::bigint as tp,
        sum(fp)::bigint as fp,
        sum(answered - hits - fp)::bigint as fn,
        sum(hits - tp)::bigint as tn,
        sum(hits) / nullif(sum(answered), 0) as accuracy,
        sum(tp) / nullif(sum(involved), 0) as j,
        effective_n(
            sum(hits), sum(answered), sum(hits * if(alone, 1, hits)), sum(hits * if(alone, 1, answered)),
            sum(answered * if(alone, 1, answered)), sum(if(alone, answered, sign(answered)))
        ) as accuracy_n,
        effective_n(
            sum(tp), sum(involved), sum(tp * if(alone, 1, tp)), sum(tp * if(alone, 1, involved)),
            sum(involved * if(alone, 1, involved)), sum(if(alone, involved, sign(involved)))
        ) as j_n
    from clusters
    group by checker_id, corpus, parser
),

totals as (
    select
        corpus,
        kind,
        count(gold) as n_total
    from items
    group by all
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
    (tp + fp + fn + tn) / n as coverage,
    accuracy,
    wilson(accuracy, accuracy_n, -1) as accuracy_low,
    wilson(accuracy, accuracy_n, 1) as accuracy_high,
    2 * tp / nullif(2 * tp + fp + fn, 0) as f1,
    2 - 2 / (1 + wilson(j, j_n, -1)) as f1_low,
    2 - 2 / (1 + wilson(j, j_n, 1)) as f1_high,
    2 * tn / nullif(2 * tn + fp + fn, 0) as f1_acceptable,
    list_avg([f1, f1_acceptable]) as macro_f1,
    (tp + tn) / n as accuracy_all,
    tp,
    fp,
    fn,
    tn,
    errors,
    kind,
    ablation_of
from counts
inner join checkers using (checker_id)
inner join totals using (corpus, kind)
