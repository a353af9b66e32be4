-- One row per model, strategy, corpus and parser that has run in several wordings: how far the wording alone moves the
-- score. An unanswered item counts as wrong, and `checker_ids` has the best wording first.
select
    checkers.model,
    corpus,
    checkers.strategy,
    checkers.head,
    parser,
    count(*) as wordings,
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
    traces, temperature, max_tokens, answer, nli_model, identity, fresh, repeat
having count(*) > 1
order by all
