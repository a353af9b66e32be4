-- The runs and the calls of the corpus in the variable `corpus`. A call that another corpus needs is kept.
create table erased_runs as
select distinct run_id from runs
where getvariable('corpus') in [chosen['corpus'] for chosen in selection];

create view needed_keys as
select
    corpus,
    unnest(call_keys) as key
from steps
union all
select
    corpus,
    key
from unfinished_calls;

create table kept_keys as
select distinct key from needed_keys
where corpus <> getvariable('corpus');

create table erased_keys as
select key from calls
where run_id in (select erased_runs.run_id from erased_runs)
union
select key from needed_keys
where corpus = getvariable('corpus')
except
select key from kept_keys;
