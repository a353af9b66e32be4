-- One row per trace whose verdict contradicts what its own analysis concluded, under the `robust` parser.
select
    checker_id,
    model,
    corpus,
    strategy,
    item_id,
    trace,
    text,
    gold,
    analysis_verdict,
    verdict,
    explanation
from traces
where
    parser = 'robust' and analysis_verdict <> verdict
    and checker_id in (
        select checkers.checker_id from checkers
        where checkers.ablation_of is null
    )
