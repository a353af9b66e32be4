-- One row per item in the explorer. explorer.js reads the columns by position.
select
    corpus,
    text,
    gold,
    context,
    document,
    question
from items
inner join shown_items using (corpus, item_id)
order by place
