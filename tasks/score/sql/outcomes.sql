-- One row per checker, corpus, parser, gold label and outcome. Filters hit the worst text most, and it shows here.
select
    checker_id,
    model,
    corpus,
    strategy,
    head,
    parser,
    gold,
    outcome,
    count(*) as n
from verdicts
group by all
order by all
