-- Accuracy against cost. One row per checker and corpus.
select
    *,
    concat_ws(', ', model, nullif(variant, '')) as name
from cells
inner join costs using (checker_id, corpus)
where corpus <> 'sample' and accuracy is not null and tokens_per_item > 0
order by corpus, place
