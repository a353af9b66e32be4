-- One row per checker and item in the explorer. explorer.js reads the columns by position.
with explanations as (
    select
        checker_id,
        corpus,
        item_id,
        bool_or(analysis_verdict <> verdict) as contradicts_analysis,
        list(coalesce(explanation, error, '') order by trace) as texts
    from traces
    semi join shown_items using (corpus, item_id)
    where parser = 'robust'
    group by all
)

select
    place,
    checker_id,
    verdict,
    outcome,
    round(score, 3) as score,
    coalesce(contradicts_analysis, false)::int as contradicts_analysis,
    (is_exemplar is true or fitted_on_item)::int as seen,
    texts
from verdicts
inner join shown_items using (corpus, item_id)
inner join explanations using (checker_id, corpus, item_id)
where parser = 'robust'
order by place asc, model asc, strategy asc, head desc
