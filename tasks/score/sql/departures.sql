-- One row per checker and corpus, with each way in which it departs from its paper.
with call_departures as (
    select
        checker_id,
        corpus,
        unnest(departures) as departure
    from stored.verdicts
),

by_checker as (
    select
        checker_id,
        corpus,
        list(distinct departure) as listed
    from call_departures
    group by all
)

select
    checker_id,
    corpus,
    list_sort(list_distinct(coalesce(listed, []) || [
        case
            when temperature = 0 and max_tokens = 0 then null
            when pack = 'default' then 'own wording'
            when pack = 'authors-exemplars' then 'own wording around the authors'' exemplars'
            else 'wording of ' || pack
        end,
        if(complete, null, 'a sample'),
        if(traces = if(corpus = 'stereoset', 5, 1), null, traces || if(traces = 1, ' trace', ' traces')),
        if(nli_model = 'esp' or ends_with(nli_model, 'ESP-deberta-large'), null, 'NLI by ' || nli_model),
        if(head = 'entailment' and answer = 'claim' and max_tokens > 0, 'claim as hypothesis', null)
    ])) as departures
from metrics
inner join checkers using (checker_id, head)
left join by_checker using (checker_id, corpus)
where parser = 'paper'
