-- One row per checker and corpus of the last finished run of the model that the variable `latest_model` names.
-- A model that has changed keeps its name, and its earlier checkers stay on the leaderboard.
with latest as (
    select
        checker_ids,
        selection
    from runs
    where
        status = 'completed' and list_has_any(checker_ids, (
            select list(checkers.checker_id) from checkers
            where checkers.model = getvariable('latest_model')
        ))
    order by started_at desc
    limit 1
),

its_checkers as (
    select unnest(checker_ids) as checker_id from latest
),

its_corpora as (
    select unnest(selection) as chosen from latest
)

select
    its_corpora.chosen['corpus'] as corpus,
    its_checkers.checker_id
from its_corpora
cross join its_checkers
