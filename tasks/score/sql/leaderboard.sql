-- One row per checker, corpus and parser, best first. An unanswered item counts as wrong, and the rank goes by the low
-- end of the interval, so that neither silence nor a lucky small sample wins. Each checker is tested against the best
-- on their shared items, and `tied_with_best` holds unless Holm's corrected p is below 0.05. Items that a checker was
-- fitted on or has in its prompt count in neither the rank nor the test, and `warning` says how many there are.
with ranked as (
    select
        *,
        row_number() over places as rank,
        first(n) over places as best_n,
        first(coverage) over places as best_coverage
    from metrics
    where ablation_of is null
    window places as (
        partition by corpus, kind, parser
        order by wilson(accuracy_unseen, n - n_seen, -1) desc nulls last, checker_id asc
    )
),

judged_items as not materialized (
    select
        checker_id,
        corpus,
        parser,
        hash(corpus, parser, item_id) as item,
        coalesce(verdict = gold, false) as is_right
    from verdicts
    where gold is not null and is_exemplar is not true and not fitted_on_item
),

-- DuckDB cannot tell the views' sizes, and for a join it would hold every verdict in memory. `in` holds only `best`.
best as materialized (
    select * from judged_items
    where concat_ws('/', checker_id, parser, corpus) in (
        select concat_ws('/', ranked.checker_id, ranked.parser, ranked.corpus) from ranked
        where ranked.rank = 1
    )
),

against_best as (
    select
        *,
        item in (select best.item from best) as is_shared,
        item in (
            select best.item from best
            where best.is_right
        ) as best_is_right
    from judged_items
),

paired as (
    select
        checker_id,
        corpus,
        parser,
        countif(is_shared) as n_shared,
        countif(is_shared and is_right and not best_is_right) as gained,
        countif(best_is_right and not is_right) as lost
    from against_best
    group by all
),

tested as (
    select
        *,
        if(rank > 1 and n_shared > 0, mcnemar(gained, lost), null) as p
    from ranked
    left join paired using (checker_id, corpus, parser)
),

holm_steps as (
    select
        *,
        p * row_number() over (partition by corpus, kind, parser order by p desc nulls last) as p_holm_step
    from tested
)

select
    corpus,
    parser,
    rank,
    checker_id,
    model,
    strategy,
    head,
    variant,
    n,
    coverage,
    accuracy_all,
    f1,
    if(p is null, null, (gained - lost) / n_shared) as difference,
    p,
    if(p is null, null, least(1, max(p_holm_step) over (partition by corpus, kind, parser order by p))) as p_holm,
    coalesce(p_holm >= 0.05, n > n_seen) as tied_with_best,
    concat_ws(
        ', ',
        if(rank > 1 and coalesce(n_shared, 0) < greatest(n, best_n), 'samples differ', null),
        if(abs(coverage - best_coverage) > 0.01, 'coverage differs', null),
        nullif(caveat, '')
    ) as warning
from holm_steps
order by corpus, kind, parser, rank
