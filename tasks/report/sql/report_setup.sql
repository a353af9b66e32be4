-- What the report's queries share.

-- One row per item, with how much it adds to the explorer.
create or replace temp table item_sizes as
select
    corpus,
    item_id,
    any_value(rank) as rank,
    count(*) as verdicts,
    sum(traces) as traces
from verdicts
inner join items using (corpus, item_id)
inner join checkers using (checker_id)
where parser = 'robust'
group by all;

-- One row per item in the explorer: whole items, in their seeded order of selection, until the page is full.
create or replace temp table shown_items as
select
    corpus,
    item_id,
    row_number() over so_far - 1 as place
from item_sizes
window so_far as (order by rank, corpus, item_id)
qualify
    sum(verdicts) over so_far <= getvariable('most_verdicts')
    and sum(traces) over so_far <= getvariable('most_traces');
