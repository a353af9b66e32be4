-- One row per corpus and item, in the corpus's current version. `--limit N` takes those of `rank` below N.
-- With the variable `run` set, only that run's corpora, in the versions that it read.
-- The corpora `NAME:sentences`, `NAME:paragraphs` and `NAME:pieces` hold spans, each of the item `text_id` of NAME.
-- `reason_labels` has the gold label for each reason, and `marked` the stretches of `text` that are at fault.
select
    corpus,
    item_id,
    text,
    gold,
    kind,
    context,
    document,
    question,
    slices['bias_type'] as bias_type,
    slices['target_group'] as target_group,
    slices,
    cluster,
    rank,
    version,
    background,
    span_of['item_id'] as text_id,
    span_of['start'] as span_start,
    span_of['end'] as span_end,
    reason_labels,
    marked
from query_table(if(getvariable('run') is null, 'stored.items', 'stored.run_items'))
