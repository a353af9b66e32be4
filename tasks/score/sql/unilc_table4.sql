-- UniLC Table 4: MGFN. One row per checker.
select
    checker_id,
    model,
    strategy,
    head,
    variant,
    accuracy,
    f1 as fake_f1,
    f1_acceptable as real_f1,
    macro_f1,
    n,
    mark,
    array_to_string(departures, ', ') as departures
from cells
where corpus = 'mgfn'
order by section asc, model asc, place asc, strategy asc, head desc, variant asc
