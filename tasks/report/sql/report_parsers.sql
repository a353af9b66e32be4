-- One row: how many replies both parsers read, and on how many their verdicts differ.
with readings as (
    select
        max(verdict) filter (parser = 'paper') as by_paper,
        max(verdict) filter (parser = 'robust') as by_robust
    from verdicts
    group by checker_id, corpus, item_id
    having count(*) = 2
)

select
    count(*) as n,
    count(*) filter (by_paper is distinct from by_robust) as differing,
    count(*) filter (by_paper is not null and by_robust is null) as only_paper
from readings
