-- UniLC Table 1. One row per corpus and label, with its first item in the order of selection as the example.
select
    corpus,
    if(corpus in ('hsd', 'sbic', 'toxigen'), 'fairness', 'fact') as task,
    gold,
    count(*) as n,
    arg_min(concat_ws(' ', question, text), rank) as example
from items
where corpus in ('hsd', 'sbic', 'toxigen', 'climate', 'health', 'mgfn')
group by all
order by task desc, corpus asc, gold desc
