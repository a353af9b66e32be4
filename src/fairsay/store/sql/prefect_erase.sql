-- SQLite, over Prefect's tables. The runs keep their names, states, times and tables.
begin;

create temporary table erased_events as
select events.id from events
inner join erased_runs on instr(events.resource_id || events.related_resource_ids, erased_runs.id) > 0;

delete from event_resources
where event_id in (select erased_events.id from erased_events);

delete from events
where id in (select erased_events.id from erased_events);

delete from log
where flow_run_id in (select erased_runs.id from erased_runs);

update flow_run_state set message = null
where flow_run_id in (select erased_runs.id from erased_runs);

update task_run_state set message = null
where task_run_id in (
    select task_run.id from task_run
    inner join erased_runs on task_run.flow_run_id = erased_runs.id
);

delete from artifact
where key in ('what-changed', 'failures') and flow_run_id in (select erased_runs.id from erased_runs);

delete from artifact_collection
where key in ('what-changed', 'failures') and flow_run_id in (select erased_runs.id from erased_runs);

commit;
