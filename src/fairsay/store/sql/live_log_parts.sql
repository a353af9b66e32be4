-- One row per live part among `files` of calls or runs: those whose range of numbers lies within no other's.
with ranges as (
    select
        file,
        split_part(parse_filename(file), '.', 1) as part_group,
        split_part(parse_filename(file), '.', 2) as numbers,
        if('-' in numbers, try_cast(split_part(numbers, '-', 1) as bigint), 0) as first_number,
        try_cast(split_part(numbers, '-', -1) as bigint) as last_number
    from files
)

select file
from ranges
qualify last_number > coalesce(max(last_number) over (
    partition by part_group order by first_number asc, last_number desc, file desc
    rows between unbounded preceding and 1 preceding
), -1)
