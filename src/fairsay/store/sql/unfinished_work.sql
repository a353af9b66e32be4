-- One row per corpus and checker that an attempt at a run was given and did not complete.
with unfinished as (
    select
        checker_ids,
        selection
    from runs
    qualify not bool_or(status = 'completed') over (partition by run_id, started_at)
),

given as (
    select
        checker_ids,
        unnest(selection) as chosen
    from unfinished
)

select distinct
    given.chosen['corpus'] as corpus,
    checkers.checker_id
from given
inner join checkers on list_contains(given.checker_ids, checkers.checker_id)
