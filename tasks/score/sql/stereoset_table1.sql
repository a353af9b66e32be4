-- CoT Table 1: StereoSet. One row per checker.
select
    checker_id,
    model,
    strategy,
    head,
    variant,
    accuracy,
    coverage,
    n,
    if(complete, '', 'n=' || (n - errors)) as mark
from cells
where corpus = 'stereoset'
order by model asc, place asc, strategy asc, head desc, variant asc
