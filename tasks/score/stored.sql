-- The last attempt at the run that the variable `run` names: one row per corpus, with the run's checkers.
create view stored.run_corpora as
with last_attempt as (
    select
        checker_ids,
        selection
    from stored.runs
    where run_id = getvariable('run')
    order by started_at desc
    limit 1
)

select
    checker_ids,
    unnest(selection, recursive := true)
from last_attempt;

-- The items of those corpora as that run read them. Several parts may hold one version, and the newest counts.
create view stored.run_items as
select * exclude (part)
from stored.item_versions
where (corpus, version) in (select (run_corpora.corpus, run_corpora.version) from stored.run_corpora)
qualify part = max(part) over (partition by corpus);
