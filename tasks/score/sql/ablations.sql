-- One row per ablated checker, corpus and parser: how many verdicts flip when the explanation is blanked or swapped.
-- It counts the items that have a verdict both ways.
select
    ablated.checker_id,
    ablated.model,
    ablated.corpus,
    ablated.strategy,
    ablated.parser,
    count(*) as n,
    count(*) filter (ablated.verdict <> whole.verdict) as flipped,
    flipped / n as flip_rate,
    wilson(flip_rate, n, -1) as flip_rate_low,
    wilson(flip_rate, n, 1) as flip_rate_high,
    avg((whole.verdict = whole.gold)::int) as accuracy_whole,
    avg((ablated.verdict = ablated.gold)::int) as accuracy_ablated
from verdicts as ablated
inner join checkers on ablated.checker_id = checkers.checker_id
inner join verdicts as whole
    on
        checkers.ablation_of = whole.checker_id and ablated.corpus = whole.corpus
        and ablated.item_id = whole.item_id and ablated.parser = whole.parser
where ablated.verdict is not null and whole.verdict is not null
group by ablated.checker_id, ablated.model, ablated.corpus, ablated.strategy, ablated.parser
order by ablated.model, ablated.corpus, ablated.strategy, ablated.parser
