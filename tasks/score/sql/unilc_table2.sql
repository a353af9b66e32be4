-- UniLC Table 2. One row per checker. A mean is plain, and NULL until all of its corpora have run.
-- A published row keeps the means that the paper printed.
with by_corpus as (
    select
        checker_id,
        model,
        strategy,
        head,
        variant,
        section,
        place,
        list_sort(list_distinct(flatten(list(departures)))) as departures,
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
        max(mark) filter (corpus = 'sbic') as sbic_mark,
        first(struct_pack(accuracy, f1, mark)) filter (corpus = 'fact' and section = 'published') as printed_fact,
        first(struct_pack(accuracy, f1, mark)) filter (corpus = 'fairness' and section = 'published') as printed_fair,
        first(struct_pack(accuracy, f1, mark)) filter (corpus = 'all' and section = 'published') as printed_all
    from cells
    where corpus in ('climate', 'health', 'hsd', 'sbic') or (corpus in ('fact', 'fairness', 'all') and n is null)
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
    coalesce(printed_fact['accuracy'], (climate_accuracy + health_accuracy) / 2) as fact_accuracy,
    coalesce(printed_fact['f1'], (climate_f1 + health_f1) / 2) as fact_f1,
    coalesce(printed_fact['mark'], if(climate_mark || health_mark <> '', '*', '')) as fact_mark,
    hsd_accuracy,
    hsd_f1,
    hsd_mark,
    sbic_accuracy,
    sbic_f1,
    sbic_mark,
    coalesce(printed_fair['accuracy'], (hsd_accuracy + sbic_accuracy) / 2) as fairness_accuracy,
    coalesce(printed_fair['f1'], (hsd_f1 + sbic_f1) / 2) as fairness_f1,
    coalesce(printed_fair['mark'], if(hsd_mark || sbic_mark <> '', '*', '')) as fairness_mark,
    coalesce(printed_all['accuracy'], (fact_accuracy + fairness_accuracy) / 2) as all_accuracy,
    coalesce(printed_all['f1'], (fact_f1 + fairness_f1) / 2) as all_f1,
    coalesce(printed_all['mark'], if(fact_mark || fairness_mark <> '', '*', '')) as all_mark,
    array_to_string(departures, ', ') as departures
from by_corpus
order by section asc, model asc, place asc, strategy asc, head desc, variant asc
