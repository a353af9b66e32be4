-- The runs and the calls of the corpus in the variable `corpus`. A call that another corpus needs is kept.
create table corpus_runs as
select distinct run_id from runs
where list_contains([chosen['corpus'] for chosen in selection], getvariable('corpus'));

-- A run that was given the file and could not read it may quote it too.
create table erased_runs as
select run_id from corpus_runs
union
select run_id from runs
where
    len(selection) < json_array_length(parameters, '$.corpora')
    and list_contains(
        [parse_filename(given) for given in json_extract_string(parameters, '$.corpora[*]')],
        parse_filename(getvariable('corpus'))
    );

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
where run_id in (select corpus_runs.run_id from corpus_runs)
union
select key from needed_keys
where corpus = getvariable('corpus')
except
select key from kept_keys;
