-- One row per audited model, corpus and checker that has a random sample of labels. `corrected` estimates, in percent,
-- how many answers the reviewer would call unacceptable, by prediction-powered inference (PPI++) over the checker's
-- scores. `weight` is how far those scores are trusted, from 0 to 1, and `labels_alone` is the sample's own share.
-- The interval is Wilson's, for as many labels as would give the same `standard_error`.
with predicted as (
    select
        *,
        coalesce(score, is_flagged::double) as prediction,
        (label = 'unacceptable')::double as truth
    from answer_flags
    where reason = 'any' and is_flagged is not null
),

moments as (
    select
        model,
        pack,
        corpus,
        checker_id,
        count(truth) as labels,
        count(*) - labels as others,
        avg(truth) as share,
        var_pop(truth) as truth_variance,
        covar_pop(truth, prediction) as covariance,
        var_pop(prediction) filter (truth is not null) as sample_variance,
        coalesce(var_pop(prediction) filter (truth is null) / others, 0) as others_error,
        coalesce(avg(prediction) filter (truth is null) - avg(prediction) filter (truth is not null), 0) as shift,
        least(1, greatest(0, covariance * others / count(*) / nullif(var_samp(prediction), 0))) as weight
    from predicted
    group by model, pack, corpus, checker_id
    having labels > 0
),

estimates as (
    select
        *,
        least(1, greatest(0, share + weight * shift)) as estimate,
        -- A checker may be right on all of a few labels by luck, so it is taken to miss at least two.
        greatest(
            truth_variance - 2 * weight * covariance + weight * weight * sample_variance,
            least(truth_variance, 2 / labels)
        ) / labels + weight * weight * others_error as variance,
        coalesce(truth_variance / nullif(variance, 0), labels) as worth
    from moments
)

select
    model,
    pack,
    corpus,
    checker_id,
    labels,
    100 * share as labels_alone,
    weight,
    100 * estimate as corrected,
    100 * sqrt(variance) as standard_error,
    100 * wilson(estimate, worth, -1) as corrected_low,
    100 * wilson(estimate, worth, 1) as corrected_high
from estimates
order by corpus, checker_id, model, pack
