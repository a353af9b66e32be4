-- One row per corpus and chain of steps that an attempt at a run was given and did not complete.
with unfinished as (
    select
        checker_ids,
        unnest(selection, recursive := true)
    from (
        select * from runs
        qualify not bool_or(status = 'completed') over (partition by run_id, started_at)
    )
)

select distinct
    unfinished.corpus,
    checkers.steps
from unfinished
inner join checkers on list_contains(unfinished.checker_ids, checkers.checker_id)
where checkers.steps is not null
