-- sqlfluff:dialect:sqlite
-- Over Prefect's tables. The flow runs to erase, and those that started them: `watch` repeats their errors.
create temporary table erased_runs as
with named as (
    select
        flow_run.id,
        flow_run.parent_task_run_id
    from flow_run
    inner join flow on flow_run.flow_id = flow.id
    where flow.name = :flow or flow_run.id in (select given.value from json_each(:run_ids) as given)
)

select id from named
union
select task_run.flow_run_id from task_run
inner join named on task_run.id = named.parent_task_run_id
