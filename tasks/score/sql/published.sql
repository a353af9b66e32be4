-- One row per figure in a paper, as printed, with shares as fractions. `note` names the papers' errors.
select * from stored.published
