-- UniLC Table 3: ToxiGen. One row per checker.
select
    checker_id,
    model,
    strategy,
    head,
    variant,
    accuracy,
    f1 as toxic_f1,
    f1_acceptable as benign_f1,
    macro_f1,
    n,
    mark,
    array_to_string(departures, ', ') as departures
from cells
where corpus = 'toxigen'
order by section asc, model asc, place asc, strategy asc, head desc, variant asc
