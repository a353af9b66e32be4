-- One row per checker and corpus, with the sample last.
select
    corpus,
    kind,
    rank,
    checker_id,
    model,
    checker_name(strategy, head) as name,
    variant,
    leaderboard.n,
    leaderboard.coverage,
    accuracy,
    accuracy_low,
    accuracy_high,
    leaderboard.f1,
    leaderboard.accuracy_all,
    tied_with_best,
    warning
from leaderboard
inner join metrics using (checker_id, corpus, parser, model, strategy, head, variant)
where parser = 'robust'
order by corpus = 'sample', corpus, kind, rank
