-- A part of `calls` without the erased ones.
select * from part
where key not in (select erased_keys.key from erased_keys)
