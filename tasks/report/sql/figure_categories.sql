-- UniLC Figure 3. One row per corpus and category of fact, for the best of the checkers that saw the most items.
with best as (
    select * from cells
    semi join categories using (checker_id, corpus)
    where corpus <> 'sample' and head = 'llm'
    qualify row_number() over (partition by corpus order by n desc, accuracy desc, checker_id asc) = 1
)

select * from categories
semi join best using (checker_id, corpus, parser)
order by corpus asc, n desc, category asc
