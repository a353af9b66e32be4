-- One row per checker and corpus: how many of the analyses that conclude something are contradicted by their verdict.
with not_ablated as (
    select * from metrics
    where ablation_of is null
)

select
    model,
    corpus,
    strategy,
    count(*) as n,
    countif(analysis_verdict <> verdict) as lemons,
    lemons / n as lemon_rate
from traces
semi join not_ablated using (checker_id, corpus)
where parser = 'robust' and analysis_verdict is not null and verdict is not null
group by checker_id, model, corpus, strategy
order by all
