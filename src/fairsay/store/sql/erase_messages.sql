-- A part of `runs` without the error messages of the erased runs, which may quote an item. Their figures stay.
select
    * replace (
        if(run_id in (select erased_runs.run_id from erased_runs) and problem is not null, 'Erased.', problem)
            as problem,
        if(
            run_id in (select erased_runs.run_id from erased_runs),
            to_json([json_merge_patch(stage, '{"error": null}') for stage in stages::json[]])::varchar,
            stages
        ) as stages
    )
from part
