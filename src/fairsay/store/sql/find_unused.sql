-- The calls of the erased steps and models that no other checker's steps use.
create table erased_keys as
select unnest(call_keys) as key from erased_steps
union
select key from calls
where model in (select erased_models.model from erased_models)
except
select unnest(call_keys) as key from kept_steps;
