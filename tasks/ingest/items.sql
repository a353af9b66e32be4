-- From `given` rows to items with ids, the corpus's version, and the order of selection.
with hashed as (
    select
        *,
        left(sha256(to_json([kind, text, context, document, question] || if(background is null, [], [background]))), 16)
            as content
    from given
),

-- Duplicates are numbered by their labels, not their places, so that a shuffle changes nothing.
identified as (
    select
        * exclude (content, cluster),
        content || '-' || row_number() over (
            partition by content order by gold, cluster, slices::varchar, span_of
        ) as item_id,
        coalesce(cluster, item_id) as cluster
    from hashed
),

clusters as (
    select
        cluster,
        count(*) as size,
        list_sort(list(distinct kind || coalesce(gold, ''))) as stratum,
        md5('fairsay' || cluster) as shuffle_key
    from identified
    group by cluster
),

-- Each stratum is shuffled and spread evenly over 0 to 1, so any first N keep the proportions.
spread as (
    select
        *,
        (row_number() over (partition by stratum order by shuffle_key) - 0.5)
        / count(*) over (partition by stratum) as place
    from clusters
),

ranked as (
    select
        cluster,
        (sum(size) over (order by place, shuffle_key) - size)::bigint as rank
    from spread
),

-- As hugeint: DuckDB sums unsigned ones as floats, whose sum depends on their order.
versioned as (
    select
        left(
            md5(sum((md5_number(to_json([item_id, gold, cluster, slices::varchar])) >> 40)::hugeint)::varchar), 16
        ) as version
    from identified
)

select
    getvariable('corpus')::varchar as corpus,
    versioned.version,
    identified.*,
    -- A span has its whole text's rank, so that one limit selects both.
    coalesce(identified.span_of['rank'], ranked.rank) as rank
from identified
inner join ranked on identified.cluster = ranked.cluster
cross join versioned
