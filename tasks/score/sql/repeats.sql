-- One row per checker that was repeated, corpus and parser: the spread of its score between runs with equal settings.
-- An unanswered item counts as wrong, and only runs on equally many items are set side by side.
select
    checkers.model,
    corpus,
    checkers.strategy,
    checkers.head,
    parser,
    count(*) as runs,
    n,
    avg(accuracy_all) as accuracy_mean,
    stddev_samp(accuracy_all) as accuracy_sd,
    min(accuracy_all) as accuracy_min,
    max(accuracy_all) as accuracy_max,
    min(f1) as f1_min,
    max(f1) as f1_max,
    list(checker_id order by accuracy_all desc, checker_id asc) as checker_ids
from metrics
inner join checkers using (checker_id)
group by
    checkers.model, corpus, checkers.strategy, checkers.head, parser, n, checkers.kind,
    traces, temperature, max_tokens, answer, nli_model, wording, identity, fresh
having count(*) > 1
order by all
