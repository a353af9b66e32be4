-- One row per live part among `files`: the highest sequence of each group.
select max(file) as file
from files
group by split_part(parse_filename(file), '.', 1)
