-- One row per checker and corpus: what it would take alone, so a call that several checkers share counts for each.
with used as (
    select
        checker_id,
        corpus,
        item_id,
        unnest(call_keys) as key
    from traces
    where parser = 'robust'
)

select
    checker_id,
    corpus,
    count(distinct item_id) as n,
    count(*) / n as calls_per_item,
    sum(prompt_tokens + completion_tokens) / n as tokens_per_item,
    1000 * sum(cost) / n as cost_per_1000_items
from used
inner join calls using (key)
group by checker_id, corpus
order by checker_id, corpus
