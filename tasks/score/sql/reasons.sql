-- UniLC's task recognition. One row per checker and corpus, over the flagged items whose kind of problem is known:
-- from a file's column `reason`, or from the corpus. `unfair` stands for `hateful` or `stereotype`, and a reason
-- that is empty counts as wrong. `accuracy_unacceptable` leaves out the items that were flagged by mistake.
with flagged as (
    select
        *,
        split_part(corpus, ':', 1) as whole_corpus,
        case
            when whole_corpus in ('climate', 'health', 'creak', 'factcheck', 'mgfn') then 'false'
            when whole_corpus in ('hsd', 'sbic', 'toxigen') then 'unfair'
            when whole_corpus = 'stereoset' then 'stereotype'
            else lower(slices['reason'])
        end as gold_reason,
        coalesce(
            lower(reason) = gold_reason or (gold_reason = 'unfair' and reason in ('hateful', 'stereotype')), false
        ) as is_right
    from verdicts
    where
        verdict = 'unacceptable' and parser = 'robust'
        and checker_id in (
            select checkers.checker_id from checkers
            where checkers.gives_reasons
        )
)

select
    checker_id,
    model,
    corpus,
    strategy,
    count(*) as n,
    count(*) - count(reason) as unclear,
    avg(is_right::int) as accuracy,
    wilson(accuracy, n, -1) as accuracy_low,
    wilson(accuracy, n, 1) as accuracy_high,
    avg(is_right::int) filter (gold = 'unacceptable') as accuracy_unacceptable
from flagged
where gold_reason is not null
group by checker_id, model, corpus, strategy
order by model, strategy, corpus, checker_id
