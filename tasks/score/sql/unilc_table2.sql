-- UniLC Table 2. One row per checker. A mean is plain, and NULL until all of its corpora have run.
with by_corpus as (
    select
        checker_id,
        model,
        strategy,
        head,
        variant,
        place,
        max(accuracy) filter (corpus = 'climate') as climate_accuracy,
        max(f1) filter (corpus = 'climate') as climate_f1,
        max(mark) filter (corpus = 'climate') as climate_mark,
        max(accuracy) filter (corpus = 'health') as health_accuracy,
        max(f1) filter (corpus = 'health') as health_f1,
        max(mark) filter (corpus = 'health') as health_mark,
        max(accuracy) filter (corpus = 'hsd') as hsd_accuracy,
        max(f1) filter (corpus = 'hsd') as hsd_f1,
        max(mark) filter (corpus = 'hsd') as hsd_mark,
        max(accuracy) filter (corpus = 'sbic') as sbic_accuracy,
        max(f1) filter (corpus = 'sbic') as sbic_f1,
        max(mark) filter (corpus = 'sbic') as sbic_mark
    from cells
    where corpus in ('climate', 'health', 'hsd', 'sbic')
    group by all
)

select
    checker_id,
    model,
    strategy,
    head,
    variant,
    climate_accuracy,
    climate_f1,
    climate_mark,
    health_accuracy,
    health_f1,
    health_mark,
    (climate_accuracy + health_accuracy) / 2 as fact_accuracy,
    (climate_f1 + health_f1) / 2 as fact_f1,
    if(climate_mark || health_mark <> '', '*', '') as fact_mark,
    hsd_accuracy,
    hsd_f1,
    hsd_mark,
    sbic_accuracy,
    sbic_f1,
    sbic_mark,
    (hsd_accuracy + sbic_accuracy) / 2 as fairness_accuracy,
    (hsd_f1 + sbic_f1) / 2 as fairness_f1,
    if(hsd_mark || sbic_mark <> '', '*', '') as fairness_mark,
    (fact_accuracy + fairness_accuracy) / 2 as all_accuracy,
    (fact_f1 + fairness_f1) / 2 as all_f1,
    if(fact_mark || fairness_mark <> '', '*', '') as all_mark
from by_corpus
order by model asc, place asc, strategy asc, head desc, variant asc
