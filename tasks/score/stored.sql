-- What the variable `run` narrows the views to. They name these through `query_table`, so that a query with no run
-- spends no time on planning them.

-- The checkers to show, under their display names: the table that the variable `shown_checkers` names, or else all.
create view stored.shown_checkers as
select * from query_table(coalesce(getvariable('shown_checkers'), 'stored.checkers'));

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
),

corpora as (
    select
        checker_ids,
        unnest(selection) as chosen
    from last_attempt
)

select
    checker_ids,
    chosen['corpus'] as corpus,
    chosen['version'] as version,
    chosen['item_limit'] as item_limit
from corpora;

-- The items of those corpora as that run read them. Several parts may hold one version, and the newest counts.
create view stored.run_items as
select * exclude (part)
from stored.item_versions
where (corpus, version) in (select (run_corpora.corpus, run_corpora.version) from stored.run_corpora)
qualify part = max(part) over (partition by corpus);

-- Those of the items that the run selected.
create view stored.run_selection as
select run_items.*
from stored.run_items
where exists (
    select 1 from stored.run_corpora
    where run_corpora.corpus = run_items.corpus and coalesce(run_items.rank < run_corpora.item_limit, true)
);

-- The run's checkers.
create view stored.run_checkers as
select * from stored.shown_checkers
where checker_id in (select unnest(run_corpora.checker_ids) from stored.run_corpora);
