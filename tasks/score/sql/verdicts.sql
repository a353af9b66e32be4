-- One row per checker, item and parser. With the variable `run` set, only that run's checkers and selection.
with run_corpora as (
    select * from stored.run_corpora
),

run_items as (
    select * from items
    where
        getvariable('run') is null
        or exists (
            select 1 from run_corpora
            where run_corpora.corpus = items.corpus and coalesce(items.rank < run_corpora.item_limit, true)
        )
),

run_checkers as (
    select * from stored.checkers
    where getvariable('run') is null or checker_id in (select unnest(run_corpora.checker_ids) from run_corpora)
)

select
    verdicts.checker_id,
    checkers.model,
    verdicts.corpus,
    checkers.strategy,
    checkers.head,
    verdicts.parser,
    verdicts.item_id,
    items.text,
    items.gold,
    verdicts.verdict,
    verdicts.outcome,
    verdicts.score,
    verdicts.explanation,
    verdicts.summary,
    verdicts.category,
    verdicts.fact,
    verdicts.analysis_verdict,
    verdicts.votes,
    verdicts.departures,
    verdicts.is_exemplar,
    items.cluster,
    items.slices
from stored.verdicts as verdicts
inner join run_checkers as checkers on verdicts.checker_id = checkers.checker_id
inner join run_items as items on verdicts.corpus = items.corpus and verdicts.item_id = items.item_id
