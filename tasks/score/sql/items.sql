-- One row per corpus and item, in the corpus's current version. `--limit N` takes those of `rank` below N.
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
    version
from stored.items
