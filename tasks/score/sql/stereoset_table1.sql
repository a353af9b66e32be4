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
    sample_mark as mark,
    array_to_string(departures, ', ') as departures
from cells
where corpus = 'stereoset'
order by section asc, model asc, place asc, strategy asc, head desc, variant asc
