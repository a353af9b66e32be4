-- One end of Wilson's 95% interval for a share of n trials. `side` is -1 or 1.
-- Rounding takes the float noise off an end that is exactly 0 or 1.
create macro wilson(p, n, side) as abs(round(
    (p + 1.920729410347062 / n + side * 1.959963984540054 * sqrt(p * (1 - p) / n + 0.960364705173531 / n / n))
    / (1 + 3.841458820694124 / n),
    12
));

-- The number of independent trials that would vary as much as the share hits / trials does when whole clusters are
-- resampled. hh, ht and tt sum each cluster's products of hits and trials. With one item a cluster, this is `trials`.
-- Where no cluster differs from another there is no variance to go by, and each cluster counts once.
create macro effective_n(hits, trials, hh, ht, tt, clusters) as coalesce(
    hits * (trials - hits) / nullif(
        (hh::hugeint * trials * trials - 2 * ht::hugeint * hits * trials + tt::hugeint * hits * hits) / trials / trials,
        0
    ),
    clusters
);

-- McNemar's exact test, two-sided, from the items that only one or only the other got right.
create macro mcnemar(a, b) as least(1, 2 * list_sum([
    exp(lgamma(a + b + 1) - lgamma(k + 1) - lgamma(a + b - k + 1) - (a + b) * ln(2))
    for k in range(least(a, b)::bigint + 1)
]));
