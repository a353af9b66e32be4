-- One row per ablated checker and corpus.
select * exclude (checker_id, parser) from ablations
where parser = 'robust'
