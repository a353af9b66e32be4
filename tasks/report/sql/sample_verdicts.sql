-- Four verdicts to show after a run on the sample, right or wrong: those of the strategy that `check` would use,
-- or else of the one that explains most.
with answered as (
    select
        verdicts.*,
        items.rank
    from verdicts inner join items using (corpus, item_id)
    where verdicts.parser = 'robust' and verdicts.verdict is not null and items.kind = 'claim'
    qualify row_number() over (
        partition by verdicts.item_id
        order by verdicts.strategy in getvariable('usual_strategies') desc, length(verdicts.explanation) desc
    ) = 1
)

select
    text,
    gold,
    verdict,
    strategy,
    coalesce(explanation, '') as explanation
from answered
qualify row_number() over (partition by gold order by rank) <= 2
order by rank
