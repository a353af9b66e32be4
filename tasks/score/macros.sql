-- One end of Wilson's 95% interval for a share of n trials. `side` is -1 or 1.
-- Rounding takes the float noise off an end that is exactly 0 or 1.
create macro wilson(p, n, side) as abs(round(
    (p + 1.920729410347062 / n + side * 1.959963984540054 * sqrt(p * (1 - p) / n + 0.960364705173531 / n / n))
    / (1 + 3.841458820694124 / n),
    12
));

-- The number of independent trials that would vary as much as the share hits / trials does when whole clusters are
-- resampled. The squares and products are of each cluster's hits and trials, summed over the clusters. With one item
-- a cluster, this is `trials`. Where no cluster differs from another there is no variance, and each counts once.
create macro effective_n(hits, trials, hits_squared, hits_by_trials, trials_squared, clusters) as coalesce(
    hits * (trials - hits) / nullif(
        (
            hits_squared::hugeint * trials * trials
            - 2 * hits_by_trials::hugeint * hits * trials
            + trials_squared::hugeint * hits * hits
        ) / trials / trials,
        0
    ),
    clusters
);

-- McNemar's exact test, two-sided, from the items that only one or only the other got right.
create macro mcnemar(gained, lost) as least(1, 2 * list_sum([
    exp(lgamma(gained + lost + 1) - lgamma(k + 1) - lgamma(gained + lost - k + 1) - (gained + lost) * ln(2))
    for k in range(least(gained, lost)::bigint + 1)
]));
