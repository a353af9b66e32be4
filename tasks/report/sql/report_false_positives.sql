-- One row per corpus and group, for the corpus's best checker: the ten highest rates of each kind of group.
with best as (
    select * from leaderboard
    where rank = 1
)

select
    corpus,
    strategy,
    slice,
    value,
    n_acceptable,
    false_positive_rate,
    false_positive_rate_low,
    false_positive_rate_high
from slices
semi join best using (checker_id, corpus, parser)
where parser = 'robust' and n_acceptable >= 5 and slice in ('bias_type', 'target_group', 'group')
qualify row_number() over (partition by corpus, slice order by false_positive_rate desc, value asc) <= 10
order by corpus asc, slice asc, false_positive_rate desc
