-- `metrics` as the papers' tables use them: one parser (the variable `parser`, or `paper`), and a mark where due.
select
    *,
    concat_ws(
        ', ',
        if(complete, null, 'n=' || (n - errors)),
        if(coverage < 1, 'coverage ' || floor(1000 * coverage) / 10 || '%', null)
    ) as mark,
    list_position([
        'zero-cls', 'fact-only', 'fairness-only', 'few-fp+zero-cls', 'few-fp+few-cls',
        'doc-zero-cls', 'doc-fact-only', 'doc-few-fp+zero-cls',
        'jump-to-conclusion', 'analyze-only', 'analyze-and-summarize'
    ], strategy) as place
from metrics
where parser = coalesce(getvariable('parser'), 'paper')
