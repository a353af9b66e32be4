-- One row per checker, item and parser. With the variable `run` set, only that run's checkers and selection.
-- `unreadable` says that `robust` could not read the reply, and `cost` is given for panels and cascades.
-- `reason` comes with `--reasons`, and `source` is that of the best retrieved passage.
with items as (
    select * from query_table(if(getvariable('run') is null, 'stored.items', 'stored.run_selection'))
),

checkers as (
    select * from query_table(if(getvariable('run') is null, 'stored.shown_checkers', 'stored.run_checkers'))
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
    items.slices,
    verdicts.review,
    verdicts.escalated,
    coalesce(verdicts.fitted_on_item, false) as fitted_on_item,
    verdicts.unreadable,
    verdicts.cost,
    verdicts.reason,
    verdicts.source
from stored.verdicts as verdicts
inner join checkers on verdicts.checker_id = checkers.checker_id
inner join items on verdicts.corpus = items.corpus and verdicts.item_id = items.item_id
