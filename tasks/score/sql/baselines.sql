-- One row per corpus and constant answer: what can be had, on the whole corpus, without reading anything.
with counts as (
    select
        corpus,
        count(gold) as n,
        countif(gold = 'unacceptable') / n as share
    from items
    group by corpus
)

select
    corpus,
    'flag everything' as strategy,
    n,
    share as accuracy,
    2 * share / (1 + share) as f1,
    0 as f1_acceptable,
    f1 / 2 as macro_f1
from counts
union all
select
    corpus,
    'flag nothing' as strategy,
    n,
    1 - share as accuracy,
    0 as f1,
    2 * (1 - share) / (2 - share) as f1_acceptable,
    f1_acceptable / 2 as macro_f1
from counts
