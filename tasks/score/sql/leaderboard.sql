-- One row per checker, corpus and parser, best first. An unanswered item counts as wrong, and the rank goes by the low
-- end of the interval, so that neither silence nor a lucky small sample wins. Each checker is tested against the best
-- on their shared items, and `tied_with_best` holds unless Holm's corrected p is below 0.05.
with ranked as (
    select
        *,
        row_number() over places as rank,
        first(checker_id) over places as best_id,
        first(n) over places as best_n,
        first(coverage) over places as best_coverage
    from metrics
    where ablation_of is null
    window places as (partition by corpus, kind, parser order by wilson(accuracy_all, n, -1) desc, checker_id asc)
),

marks as (
    select
        checker_id,
        corpus,
        parser,
        item_id,
        coalesce(verdict = gold, false) as is_right
    from verdicts
    where gold is not null
),

paired as (
    select
        ranked.checker_id,
        ranked.corpus,
        ranked.parser,
        count(*) as n_shared,
        countif(own.is_right and not best.is_right) as gained,
        countif(best.is_right and not own.is_right) as lost,
        mcnemar(gained, lost) as p
    from ranked
    inner join marks as own using (checker_id, corpus, parser)
    inner join marks as best
        on
            ranked.best_id = best.checker_id and ranked.corpus = best.corpus and ranked.parser = best.parser
            and own.item_id = best.item_id
    where ranked.rank > 1
    group by ranked.checker_id, ranked.corpus, ranked.parser
),

stepped as (
    select
        *,
        p * row_number() over (partition by corpus, kind, parser order by p desc nulls last) as p_stepped
    from ranked
    left join paired using (checker_id, corpus, parser)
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
    (gained - lost) / n_shared as difference,
    p,
    if(p is null, null, least(1, max(p_stepped) over (partition by corpus, kind, parser order by p))) as p_holm,
    coalesce(p_holm >= 0.05, true) as tied_with_best,
    concat_ws(
        ', ',
        if(rank > 1 and coalesce(n_shared, 0) < greatest(n, best_n), 'samples differ', null),
        if(abs(coverage - best_coverage) > 0.01, 'coverage differs', null)
    ) as warning
from stepped
order by corpus, kind, parser, rank
