-- One row per labelled item and parser that either of two checkers has seen, with the verdict of each.
-- The variables `compare_a` and `compare_b` hold their ids, and `compare_parser` a parser, or NULL for all.
with labelled as (
    select
        *,
        is_exemplar is true or fitted_on_item as seen
    from verdicts
    where
        checker_id in (getvariable('compare_a'), getvariable('compare_b')) and gold is not null
        and parser = coalesce(getvariable('compare_parser'), parser)
),

side_a as (
    select * from labelled
    where checker_id = getvariable('compare_a')
),

side_b as (
    select * from labelled
    where checker_id = getvariable('compare_b')
)

select
    corpus,
    parser,
    item_id,
    side_a.cluster,
    side_a.text,
    side_a.gold,
    side_a.verdict as a,
    side_b.verdict as b,
    side_a.checker_id is not null and side_b.checker_id is not null as shared,
    side_a.seen or side_b.seen as seen
from side_a
full join side_b using (corpus, parser, item_id)
order by corpus, parser, item_id
