-- One row per checker, item and parser. With the variable `run` set, only that run's checkers and selection.
with asked as (
    select * from stored.run_corpora
),

asked_items as (
    select * from items
    where
        getvariable('run') is null
        or exists (
            select 1 from asked
            where asked.corpus = items.corpus and coalesce(items.rank < asked.item_limit, true)
        )
),

asked_checkers as (
    select * from stored.checkers
    where getvariable('run') is null or checker_id in (select unnest(asked.checker_ids) from asked)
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
inner join asked_checkers as checkers on verdicts.checker_id = checkers.checker_id
inner join asked_items as items on verdicts.corpus = items.corpus and verdicts.item_id = items.item_id
